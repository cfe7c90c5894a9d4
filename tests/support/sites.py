"""A small lake that the real cleaner fills, and the warehouses over it."""

from datetime import datetime, timedelta
from pathlib import Path

from careplus.declarations.config import parse_config
from careplus.lake.folder import FolderLake
from careplus.lake.layout import WAREHOUSE, raw_prefix
from careplus.pipeline.processing import Processor
from careplus.pipeline.stages import Stages
from careplus.pipeline.sweep import sweep
from careplus.warehouse.duckdb import database
from careplus.warehouse.duckdb.engine import LocalEngine
from careplus.warehouse.redshift import loader
from careplus.warehouse.redshift.data_api import DataApi
from tests.support import data_api

SALES = """
[datasets.sales]
key = ["id"]
event_time = "sold_at"
[datasets.sales.columns]
id = { type = "integer", required = true }
sold_at = "timestamp"
buyer = { max_bytes = 20 }
amount = { type = "decimal", min = 0 }
"""
HEADER = "id,sold_at,buyer,amount"


class NamedLikeS3(FolderLake):
    """COPY takes only s3:// addresses, and a folder is far quicker than moto."""

    def url(self, key=""):
        return f"s3://lake/{key}"


class Site:
    def __init__(self, lake, declared=SALES):
        self.lake, self.now = lake, datetime(2025, 8, 1)
        self.stages = Stages(lake, lambda: self.now)
        self.declare(declared)

    def declare(self, text):
        self.config = parse_config(text)

    def put(self, name, *lines, dataset="sales", header=HEADER):
        content = "".join(f"{line}\n" for line in (header, *lines) if line is not None)
        self.lake.write(raw_prefix(self.config.dataset(dataset)) + name, content.encode())

    def remove(self, name):
        self.lake.delete(f"sales/raw/{name}")

    def process(self):
        processor = Processor(self.stages, self.config, b"a secret key for the tests alone")
        for dataset in self.config.datasets.values():
            for entry in sweep(self.stages, self.config, dataset):
                processor.process(dataset, entry.source_file)

    def run(self):
        self.process()
        return self.load()

    def entry(self, name):
        return self.stages.ledger.get("sales", name)

    def damage(self, name):
        self.lake.write(next(key for key in self.entry(name).outputs if "processed" in key), b"not parquet")

    def wait(self, **time):
        self.now += timedelta(**time)

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]

    def ids(self):
        return self.column("SELECT id FROM sales ORDER BY id")


class LocalSite(Site):
    def __init__(self, folder, declared=SALES):
        super().__init__(FolderLake(folder), declared)
        self.path = Path(self.lake.url(WAREHOUSE))

    def deploy(self):
        database.load(self.stages, self.config)

    def load(self):
        return database.load(self.stages, self.config)

    def rows(self, sql):
        with database.reading(self.lake, self.config) as connection:
            return [tuple(row.values()) for row in LocalEngine(connection).rows(sql)]


class RedshiftSite(Site):
    def __init__(self, folder, declared=SALES):
        super().__init__(NamedLikeS3(folder), declared)
        self.notified = []
        self.api = data_api.bootstrapped(self.stages, self.config)

    def deploy(self, **options):
        data_api.deploy(self.api, self.stages, self.config, **options)

    def load(self, seconds=600):
        api = DataApi(self.api.client(), "careplus", "careplus_db")
        options = {"copy_role_arn": data_api.COPY_ROLE, "seconds": seconds, "notify": self.notified.extend}
        return loader.load(api, self.stages, self.config, **options)

    def rows(self, sql, **options):
        return self.api.rows(sql, **options)
