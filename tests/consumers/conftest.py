from tests.support.lakes import sample_lake

__all__ = ["sample_lake"]
