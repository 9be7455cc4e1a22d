"""Parses each line of standard input, a JSON string, with sqlglot's Redshift dialect. Prints null, or the error."""

import json
import logging
import sys

import sqlglot

logging.disable(logging.WARNING)
sys.setrecursionlimit(20_000)

for line in sys.stdin:
    try:
        tree = sqlglot.parse_one(json.loads(line), read="redshift")
        problem = "it is only kept as a raw command" if tree.find(sqlglot.exp.Command) else None
    except sqlglot.errors.SqlglotError as error:
        problem = str(error)
    print(json.dumps(problem), flush=True)
