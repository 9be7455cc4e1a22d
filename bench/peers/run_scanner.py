"""The bare pipe into DuckDB, through its own PostgreSQL scanner: SOURCE TABLE FILE."""

import pathlib
import sys

import duckdb
import duckdb_extension_postgres_scanner as package

source, table, file = sys.argv[1:]
extension = next(pathlib.Path(package.__file__).parent.rglob("*.duckdb_extension"))
with duckdb.connect(file, config={"autoinstall_known_extensions": False}) as database:
    database.execute(f"LOAD '{extension}'; ATTACH '{source}' AS source (TYPE postgres, READ_ONLY)")
    database.execute(f"CREATE SCHEMA original; CREATE TABLE original.{table} AS FROM source.public.{table}")
