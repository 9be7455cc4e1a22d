"""Loads one table with dlt: SOURCE TABLE WAREHOUSE STATE_FOLDER (replace | delete-insert | upsert)."""

import os
import sys

os.environ.update(
    RUNTIME__DLTHUB_TELEMETRY="false",
    NORMALIZE__WORKERS=str(os.cpu_count()),
    LOAD__WORKERS="8",
    DATA_WRITER__DISABLE_COMPRESSION="true",
)

import dlt


def read_file(path):
    """Through dlt's filesystem source, in Arrow batches."""
    from dlt.sources.filesystem import filesystem, read_csv_duckdb, read_parquet

    files = filesystem(bucket_url=os.path.dirname(path), file_glob=os.path.basename(path))
    if path.endswith(".parquet"):
        return (files | read_parquet(chunksize=100_000, use_pyarrow=True)).with_name("orders")
    return (files | read_csv_duckdb(chunk_size=100_000, use_pyarrow=True)).with_name("orders")


def read_table(source, table, merging):
    from dlt.sources.sql_database import sql_table

    return sql_table(
        source.replace("postgresql://", "postgresql+psycopg2://").replace("mysql://", "mysql+pymysql://").replace("sqlite://", "sqlite:///"),
        table=table,
        chunk_size=100_000,
        backend="connectorx",
        backend_kwargs={"conn": source, "return_type": "arrow_stream"},
        incremental=dlt.sources.incremental("updated_at", primary_key=()) if merging else None,
    )


def main(source, table, warehouse, state, strategy):
    merging = strategy != "replace"
    resource = read_file(source.removeprefix("file:")) if source.startswith("file:") else read_table(source, table, merging)
    if warehouse.startswith("duckdb:"):
        destination, file_format = dlt.destinations.duckdb(warehouse.removeprefix("duckdb:")), "parquet"
    else:
        destination, file_format = dlt.destinations.postgres(warehouse), "csv"
    pipeline = dlt.pipeline("bench", pipelines_dir=state, destination=destination, dataset_name="original")
    options = {"write_disposition": "replace"}
    if merging:
        options = {"write_disposition": {"disposition": "merge", "strategy": strategy}, "primary_key": "id"}
    pipeline.run(resource, loader_file_format=file_format, **options)


if __name__ == "__main__":
    main(*sys.argv[1:])
