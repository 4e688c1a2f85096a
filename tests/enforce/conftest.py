import pytest

from support.enforcement import Bench


@pytest.fixture
def bench(tmp_path):
    benches = []

    def build(*gpus, kind=Bench, **options):
        benches.append(kind(tmp_path, gpus, **options))
        return benches[-1]

    yield build
    for built in benches:
        built.close()
