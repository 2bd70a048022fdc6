import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tests.support.clickhouse import BINARY, ROOT

INSTALL = ["install", "--config-dir", "etc/clickhouse", "--scripts-dir", "scripts"]


def files(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.parent != folder
    }


def test_installs_for_a_server_that_is_another_user(cli, tmp_path):
    result = cli(*INSTALL, "--wire", "native", umask=0o077)
    assert "SYSTEM RELOAD FUNCTIONS" in result.stdout and "sql functions" in result.stdout
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    assert modes == dict.fromkeys(["etc", "clickhouse", "scripts", "evm-decode"], 0o755) | {
        "evm_decode_function.xml": 0o644
    }
    for function in ElementTree.parse(
        tmp_path / "etc/clickhouse/evm_decode_function.xml"
    ).getroot():
        assert function.findtext("format") == "Native"
        served = cli(*function.findtext("command").split()[1:], stdin=subprocess.DEVNULL)
        assert (served.returncode, served.stdout, served.stderr) == (0, "", "")


def test_the_config_in_the_repository_is_what_install_writes(cli, tmp_path):
    """To renew it: evm-decode install --config-dir udf_config --scripts-dir target"""
    cli(*INSTALL)
    name = "evm_decode_function.xml"
    written = (tmp_path / "etc/clickhouse" / name).read_text()
    assert (ROOT / "udf_config" / name).read_text() == written


def test_a_disk_that_fills_up_leaves_the_old_install(cli, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    cli(*INSTALL)
    before = files(tmp_path)
    result = cli(*INSTALL, "--wire", "native", preexec_fn=limit_file_size)
    assert (result.returncode, files(tmp_path)) == (1, before)
    assert (
        "cannot write scripts/evm-decode" in result.stderr
        and "Nothing was changed" in result.stderr
    )


def test_without_permission_nothing_changes():
    # Root may write anywhere, so it tries as nobody, in a folder that nobody can reach.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        command = [shutil.copy(BINARY, folder), *INSTALL]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        (folder / "scripts").chmod(0o777)
        (folder / "etc/clickhouse").chmod(0o555)
        before = files(folder), (folder / "scripts/evm-decode").stat().st_ino
        user = 65534 if os.geteuid() == 0 else None
        result = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True)
        assert (files(folder), (folder / "scripts/evm-decode").stat().st_ino) == before
        assert result.returncode == 1 and "run with sudo" in result.stderr
