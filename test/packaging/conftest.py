import shutil

import pytest
from outside import ROOT, TINY, UNOPTIMISED, build, run


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("source") / "kiln"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", ".git", ".venv"))
    run("git", "init", "--initial-branch=main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-mtest", cwd=folder)
    return folder


@pytest.fixture(scope="session", params=["static", "shared"])
def built(request, tmp_path_factory):
    absent = {f"CMAKE_DISABLE_FIND_PACKAGE_{name}": "ON" for name in ("GTest", "benchmark")}
    options = {"BUILD_TESTING": "OFF", "BUILD_SHARED_LIBS": request.param == "shared"}
    options |= TINY | UNOPTIMISED | absent
    return build(ROOT, tmp_path_factory.mktemp(request.param), **options)


@pytest.fixture(scope="session")
def prefix(built, tmp_path_factory):
    """An installed Kiln, moved afterwards to a path with a space."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", built, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="session")
def kilngen(repository, tmp_path_factory):
    """The generator as pip installs it from a git URL, which is through a wheel."""
    venv = tmp_path_factory.mktemp("venv")
    run("python", "-m", "venv", "--without-pip", venv)
    run("pip", "--python", venv, "install", f"git+{repository.as_uri()}")
    return venv / "bin/kilngen"
