"""Syncs every hour, then builds the marts. The workers need Node and kakehi, and one spool: a shared folder, or S3."""

from datetime import datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

# A source knows only the present, so there is nothing to catch up on.
with DAG("kakehi", schedule="@hourly", start_date=datetime(2026, 1, 1), catchup=False, max_active_runs=1):
    sync = BashOperator(
        task_id="sync",
        bash_command="kakehi run --config /srv/kakehi/kakehi.yaml",
        retries=3,
        retry_delay=timedelta(minutes=5),
    )
    sync >> BashOperator(task_id="marts", bash_command="dbt build --project-dir /srv/marts")
