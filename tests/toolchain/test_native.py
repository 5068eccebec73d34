"""These tests find and identify the native compiler."""

import os
import subprocess
import sys

import pytest

from pace.toolchain.native import NativeError, compiler_identity, find_native


def program(path, text="#!/bin/sh\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def test_default_is_cc_and_never_the_cc_variable(tmp_path):
    cc = program(tmp_path / "cc")
    assert find_native({"PATH": str(tmp_path), "CC": program(tmp_path / "other")}) == [cc]


@pytest.mark.parametrize(
    ("setting", "arguments"),
    [("{}", []), ("{} -m32 -g", ["-m32", "-g"]), ("'{}' '-DX=a b'", ["-DX=a b"]), ("gcc -m32", ["-m32"])],
)
def test_setting_may_hold_spaces_and_arguments(tmp_path, setting, arguments):
    gcc = program(tmp_path / "my tools" / "gcc")
    assert find_native({"PATH": os.path.dirname(gcc), "PACE_CC": setting.format(gcc)}) == [gcc, *arguments]


def test_wrappers_on_the_path_are_skipped(tmp_path):
    (tmp_path / "link").mkdir()
    (tmp_path / "link" / "cc").symlink_to(program(tmp_path / "pace-cc"))
    program(tmp_path / "copy" / "cc", "#!/usr/bin/python3\nfrom pace.driver.main import main\n")
    program(tmp_path / "script" / "cc", '#!/bin/sh\nexec "/opt/bin/pace-cc" "$@"\n')
    real = program(tmp_path / "real" / "cc", '#!/bin/sh\n# not pace-cc\nexec gcc "$@"\n')
    path = os.pathsep.join(str(tmp_path / name) for name in ("link", "copy", "script", "real"))
    assert find_native({"PATH": path}) == [real]


@pytest.mark.parametrize(
    ("setting", "message"),
    [("", "'cc' was not found"), ("tcc -g", "'tcc' .* not found"), ("pace-cc", "itself"), ("'gcc", "quotation")],
)
def test_no_compiler_is_a_clear_error(tmp_path, setting, message):
    program(tmp_path / "pace-cc")
    with pytest.raises(NativeError, match=message):
        find_native({"PATH": str(tmp_path), "PACE_CC": setting})


def test_all_names_of_one_compiler_share_an_identity(monkeypatch, tmp_path):
    gcc = program(tmp_path / "bin" / "gcc")
    (tmp_path / "bin" / "cc").symlink_to(gcc)
    os.link(gcc, tmp_path / "bin" / "x86_64-linux-gcc")
    (tmp_path / "gcc").symlink_to(program(tmp_path / "ccache"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{tmp_path / 'bin'}")
    commands = [[gcc], ["cc"], ["x86_64-linux-gcc"], ["ccache", "gcc"], [str(tmp_path / "gcc")]]
    assert len(set(map(compiler_identity, commands))) == 1


def test_identity_follows_options_upgrades_and_clangs_name(tmp_path):
    clang = program(tmp_path / "clang-19")
    for name in ("cc", "aarch64-linux-gnu-clang"):
        (tmp_path / name).symlink_to(clang)
    before = compiler_identity([clang])
    assert compiler_identity([str(tmp_path / "cc")]) == before
    assert compiler_identity([str(tmp_path / "aarch64-linux-gnu-clang")]) != before
    assert compiler_identity([clang, "-m32"]) != before
    program(tmp_path / "clang-19", "#!/bin/sh\n# newer\n")
    assert compiler_identity([clang]) != before


@pytest.mark.parametrize(
    ("modules", "banned"),
    [("pace.support.home, pace.toolchain.native", {"re", "typing"}), ("pace.machine.store", set())],
)
def test_imports_stay_light(modules, banned):
    root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-S", "-c", code], cwd=root, capture_output=True, text=True, check=True)
    assert not set(loaded.stdout.split()) & {"numpy", "dataclasses", "pathlib", "subprocess", *banned}
