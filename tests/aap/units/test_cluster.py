"""These tests check how functions are grouped into program units."""

from pace.aap.planning import application_plan
from tests.aap.support import analysed, columns


def test_units_are_bounded_and_alike(tmp_path):
    plain = "".join(
        f"int p{n}(int x) {{ return {'x + ' * 50}{f'p{n - 10}(x)' if n >= 10 else 1}; }}\n" for n in range(20)
    )
    files = {"k.c": plain + columns("f") + columns("unused", linkage="static")}
    application = analysed(tmp_path, files, unit_size=500)
    assert [(u.name, u.functions) for u in application.units if u.need != "plain"] == [
        ("hot1", ("f",)),
        ("cold1", ("unused",)),
    ]
    plain_units = [unit for unit in application.units if unit.need == "plain"]
    assert len(plain_units) == 5 and all(unit.size <= 500 for unit in plain_units)
    assert all(
        (f"p{n}" in unit.functions) == (f"p{n + 10}" in unit.functions) for unit in plain_units for n in range(10)
    )
    assert "unit cold1 {\n    # 1 function, cold\n    set optimize = off" in str(application_plan(application))
