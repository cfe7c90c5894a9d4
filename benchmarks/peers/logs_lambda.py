"""The usual log handler, on boto3 and pandas: logs_lambda BUCKET KEY OUTPUT_KEY. It keeps no status or rejects."""

import sys
from io import BytesIO

import boto3

from benchmarks.peers.clean_logs import pandas

s3 = boto3.client("s3")


def handle(bucket: str, key: str, output_key: str) -> None:
    text, output = s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode(), BytesIO()
    pandas(text.replace("\r\n", "\n").split("\n---\n"), output)
    s3.put_object(Bucket=bucket, Key=output_key, Body=output.getvalue())


if __name__ == "__main__":
    handle(*sys.argv[1:])
