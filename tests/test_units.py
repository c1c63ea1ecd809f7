import pytest
from support import ROOT, run


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*.c")))
def test_unit(uvtrace, name):
    run(uvtrace.build / "unit" / name)


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/fuzz").glob("*.c")))
def test_fuzz_target(uvtrace, name):
    run(uvtrace.build / "fuzz" / name)
