"""Folders and projects, with real git."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import time
import tomllib
import zipfile
from pathlib import Path

import pytest

from dsh_honcho import InputError, Projects, StorageError
from dsh_honcho._projects.folder_key import folder_key

BILLING = "https://git.example/acme/billing.git"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links, modes or names")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return home


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def resolve(state):
    """Resolve as a new process would, so that only the file carries anything over."""
    return lambda folder, **settings: Projects(state, **settings).resolve(folder)


def git(folder, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    command = ["git", *author, "-c", "protocol.file.allow=always", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout


def plain(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def repository(folder, remote=None):
    git(plain(folder), "init")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def commit(folder):
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


def worktree(main, folder):
    git(commit(main), "worktree", "add", "--detach", folder)
    return folder


def remove(folder):
    for file in folder.rglob("*"):
        file.chmod(0o700)  # Git's objects are read-only, and Windows minds.
    shutil.rmtree(folder)


@pytest.mark.parametrize("remote", [None, BILLING])
def test_subfolders_and_worktrees_are_one_project(tmp_path, resolve, remote):
    web = repository(tmp_path / "a/web", remote)
    tree = worktree(web, tmp_path / "feature")
    assert len({resolve(each) for each in (tree, web, plain(web / "x/y"), plain(tree / "x"))}) == 1
    assert git(web, "status", "--porcelain", "--ignored") == b""


@pytest.mark.parametrize("make", [plain, repository])
def test_unrelated_folders_with_one_name_are_two_projects(tmp_path, resolve, make):
    assert resolve(make(tmp_path / "a/web")) != resolve(make(tmp_path / "b/web"))


@pytest.mark.parametrize(
    "remote",
    [
        BILLING,
        "https://git.example/Acme/Billing/",
        "git@git.example:acme/billing.git",
        "git.example:/acme/billing",
        "ssh://git@ssh.git.example:443/acme/billing.git",
        "https://ci:" + "p#ss;" + "word@GIT.example/acme/billing",
    ],
)
def test_every_machine_derives_one_id_from_any_spelling_of_a_remote(
    tmp_path, state, resolve, remote
):
    assert resolve(repository(tmp_path / "any-name", remote)) == "billing-6j23j7umpntiyv2f"
    assert "git.example" not in (state / "projects.json").read_text(encoding="utf-8")


def test_origin_counts_and_other_remotes_do_not(tmp_path, resolve):
    fork = repository(tmp_path / "fork")
    git(fork, "remote", "add", "upstream", "https://git.example/other/billing")
    git(fork, "remote", "add", "origin", BILLING)
    assert resolve(fork) == resolve(repository(tmp_path / "clone", BILLING))
    assert resolve(fork) != resolve(repository(tmp_path / "b", "git@git.example:other/billing"))


def test_any_name_gives_a_short_valid_id_of_its_own(tmp_path, resolve):
    names = ["项目甲", "项目乙", "x" * 99 + "a", "x" * 99 + "b", "Café au lait"]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"caf\xe9"))
    ids = [resolve(plain(tmp_path / name)) for name in names]
    assert len(set(ids)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_-]{1,99}", each) for each in ids)
    assert ids[4].startswith("cafe-au-lait-")
    assert ids == [resolve(tmp_path / name) for name in names]


def test_memory_follows_a_folder_through_its_life(tmp_path, resolve):
    folder = plain(tmp_path / "idea")
    project = resolve(folder)
    folder = folder.rename(tmp_path / "prototype")
    assert resolve(folder) == project
    assert resolve(repository(folder)) == project
    assert resolve(commit(folder)) == project
    folder = folder.rename(plain(tmp_path / "work") / "billing")
    assert resolve(folder) == project
    git(folder, "remote", "add", "origin", BILLING)
    assert resolve(folder) == project
    assert resolve(repository(tmp_path / "clone", BILLING)) == project
    git(folder, "remote", "remove", "origin")
    assert resolve(folder) == project


@pytest.mark.parametrize("make", [plain, repository])
def test_a_clone_finds_the_memory_of_a_folder_not_opened_since_its_push(tmp_path, resolve, make):
    project = resolve(first := make(tmp_path / "first"))
    repository(first, BILLING)
    assert resolve(repository(tmp_path / "clone", BILLING)) == resolve(first) == project


def test_adding_a_known_remote_takes_memory_from_neither_folder(tmp_path, resolve):
    clone, own = repository(tmp_path / "clone", BILLING), repository(tmp_path / "own")
    before = resolve(clone), resolve(own)
    git(own, "remote", "add", "origin", BILLING)
    assert (resolve(clone), resolve(own)) == before
    assert resolve(repository(tmp_path / "third", BILLING)) == before[0]


@pytest.mark.parametrize("bare", [False, True])
def test_clones_of_a_local_repository_are_one_project(tmp_path, resolve, bare):
    source = plain(tmp_path / "source repo")
    git(source, "init", *["--bare"] * bare)
    git(tmp_path, "clone", source, "a")
    git(tmp_path, "clone", source.as_uri(), "b")
    assert resolve(tmp_path / "a") == resolve(tmp_path / "b")
    assert bare or resolve(source) == resolve(tmp_path / "a")


@pytest.mark.parametrize("remote", [None, BILLING])
@pytest.mark.parametrize("moved", [False, True])
def test_a_new_repository_at_a_reused_path_inherits_nothing(tmp_path, resolve, remote, moved):
    old = resolve(web := repository(tmp_path / "web", remote))
    web.rename(tmp_path / "archive") if moved else remove(web)
    assert resolve(repository(web)) != old
    assert not moved or resolve(tmp_path / "archive") == old


def test_a_reused_inode_inherits_nothing(tmp_path, resolve):
    old = resolve(plain(tmp_path / "old"))
    inode = (tmp_path / "old").stat().st_ino
    git(tmp_path, "version")  # Times of birth are only as fine as the kernel's tick.
    (tmp_path / "old").rmdir()
    folders = [plain(tmp_path / f"new{number}") for number in range(20)]
    heirs = [folder for folder in folders if folder.stat().st_ino == inode]
    if not heirs:
        pytest.skip("this file system did not reuse the inode")
    assert resolve(heirs[0]) != old


def test_projects_that_began_from_one_template_are_apart(tmp_path, resolve):
    template = commit(repository(tmp_path / "template", BILLING))
    copies = [clone(template, tmp_path / name) for name in "abc"]
    assert {resolve(copy) for copy in copies} == {resolve(template)}
    for copy in copies[:2]:
        git(copy, "remote", "set-url", "origin", f"git@git.example:acme/{copy.name}")
    remove(copies[2] / ".git")
    repository(copies[2])
    assert len({resolve(each) for each in (template, *copies)}) == 4


@pytest.fixture
def pushed(tmp_path, monkeypatch):
    """Give a function that clones one remote and pushes to it."""
    git(tmp_path, "init", "--bare", "old.git")

    def pushed(name, *, seconds_later=5):
        git(tmp_path, "clone", "old.git", name)
        # Git logs whole seconds.
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + seconds_later} +0000")
        git(commit(tmp_path / name), "push", "origin", "HEAD")
        return tmp_path / name

    return pushed


@pytest.mark.parametrize("clone_first", [False, True])
def test_a_renamed_remote_keeps_the_memory_of_those_who_push(
    tmp_path, resolve, pushed, clone_first
):
    project = resolve(web := pushed("web"))
    for name in ("renamed", "again"):
        git(web, "remote", "set-url", "origin", url := f"git@git.example:acme/{name}")
        folders = [web, repository(tmp_path / name, url)]
        assert {resolve(each) for each in folders[:: -1 if clone_first else 1]} == {project}


def test_a_project_follows_one_new_remote_and_no_second(resolve, pushed):
    first, second = pushed("first"), pushed("second")
    assert resolve(first) == resolve(second)
    for folder in (first, second):
        git(folder, "remote", "set-url", "origin", f"git@git.example:acme/{folder.name}")
    assert resolve(first) != resolve(second)


def test_pushes_by_another_clone_or_to_the_new_remote_make_no_author(tmp_path, resolve, pushed):
    template = pushed("template", seconds_later=0)
    git(tmp_path, "clone", "old.git", copy := tmp_path / "copy")
    git(tmp_path, "clone", "old.git", clone := tmp_path / "clone")
    assert resolve(copy) == resolve(clone) == resolve(template)
    for folder in (copy, clone):
        git(tmp_path, "init", "--bare", bare := tmp_path / f"{folder.name}.git")
        git(folder, "remote", "set-url", "origin", bare)
        git(commit(folder), "push", "origin", "HEAD")
    assert len({resolve(each) for each in (template, copy, clone)}) == 3


@pytest.mark.parametrize("make", [plain, repository])
def test_a_folder_that_came_before_its_remote_can_change_it(tmp_path, resolve, make):
    project = resolve(web := make(tmp_path / "web"))
    assert resolve(repository(web, "git@git.example:acme/biling")) == project
    git(web, "remote", "set-url", "origin", BILLING)
    assert resolve(repository(tmp_path / "clone", BILLING)) == resolve(web) == project


def test_folders_that_are_gone_still_resolve(tmp_path, resolve):
    web, notes = repository(tmp_path / "web", BILLING), plain(tmp_path / "notes")
    tree = worktree(web, tmp_path / "feature")
    project, notes_project = resolve(tree), resolve(notes)
    assert resolve(web / "deleted/src") == project
    for folder in (tree, web, notes):
        remove(folder)
    assert resolve(tree / "src") == resolve(web) == project
    assert resolve(notes) == notes_project
    assert resolve(tmp_path / "a/web") == resolve(tmp_path / "a/web") != resolve(tmp_path / "b/web")


def test_a_worktree_keeps_its_project_when_the_repository_moves_away(tmp_path, resolve):
    web = repository(tmp_path / "web")
    project = resolve(tree := worktree(web, tmp_path / "feature"))
    assert resolve(web.rename(tmp_path / "moved")) == resolve(tree) == project


def test_dotfiles_at_home_do_not_merge_what_is_beneath(home, resolve):
    repository(home, "git@git.example:me/dotfiles")
    assert len({resolve(each) for each in (home, plain(home / "a"), plain(home / "b"))}) == 3


def test_the_deepest_pin_wins_and_then_the_project_id(tmp_path, state, resolve):
    web = repository(tmp_path / "web", BILLING)
    tree = worktree(web, tmp_path / "feature")
    settings = {"project_id": "all", "pins": {web: "outer", web / "docs": "inner"}}
    folders = [web / "src", plain(web / "docs/api"), tree, tree / "docs", tmp_path / "web2"]
    projects = [resolve(folder, **settings) for folder in folders]
    assert projects == ["outer", "inner", "outer", "inner", "all"]
    assert not state.exists()


def test_exclude_beats_everything_and_follows_worktrees(tmp_path, state, resolve):
    client = repository(tmp_path / "clients/acme")
    tree, gone = worktree(client, tmp_path / "feature"), worktree(client, tmp_path / "gone")
    remove(gone)
    settings = {"project_id": "all", "pins": {client: "pinned", tree: "pinned"}}
    for folder in (client, client / "deleted", tree, repository(tree / "vendor"), gone / "src"):
        assert resolve(folder, exclude=[client], **settings) is None
    assert resolve(tree, exclude=[client.parent]) is None
    assert resolve(plain(tree / "secret"), exclude=[client / "secret"]) is None
    assert not state.exists()
    assert resolve(tree, exclude=[client / "secret"]) is not None
    assert resolve(plain(tmp_path / "clients/acme2"), exclude=[client]) is not None


def test_exclude_reaches_a_removed_worktree_that_was_once_seen(tmp_path, resolve):
    client = repository(tmp_path / "client")
    resolve(tree := worktree(client, tmp_path / "feature"))
    git(client, "worktree", "remove", tree)
    assert resolve(tree, exclude=[client]) is None


def test_a_submodule_is_its_own_project_and_can_be_excluded(tmp_path, resolve):
    app = repository(tmp_path / "app")
    git(app, "submodule", "add", commit(repository(tmp_path / "source")), "lib")
    assert resolve(app / "lib") != resolve(app)
    assert resolve(worktree(app / "lib", tmp_path / "feature"), exclude=[app / "lib"]) is None
    assert resolve(app, exclude=[app / "lib"]) is not None


@posix
def test_links_change_neither_project_nor_exclusion(tmp_path, resolve):
    client, link = plain(tmp_path / "client"), tmp_path / "link"
    link.symlink_to(client)
    (client / "out").symlink_to(plain(tmp_path / "elsewhere"))
    assert resolve(link) == resolve(client)
    assert resolve(link / "src", exclude=[client]) is None
    assert resolve(client, exclude=[link]) is None
    assert resolve(link / "out", exclude=[client]) is None


@posix
@pytest.mark.parametrize("content", [b"", b"\xff\0junk", b"gitdir: \0", b"gitdir: .git", None])
def test_a_broken_git_entry_does_not_stop_memory(tmp_path, resolve, content):
    entry = plain(tmp_path / "odd") / ".git"
    os.mkfifo(entry) if content is None else entry.write_bytes(content)
    assert resolve(entry.parent) == resolve(entry.parent) is not None


def test_a_path_with_nul_is_refused(resolve):
    with pytest.raises(InputError, match="NUL"):
        resolve(Path("a\0b"))


def test_a_look_writes_nothing_and_gives_the_same_answer(tmp_path, state):
    projects, web = Projects(state), repository(tmp_path / "web")
    project = projects.resolve(web, remember=False)
    assert not state.exists()
    assert projects.resolve(web) == project
    written = (state / "projects.json").stat()
    assert projects.resolve(web) == project
    assert (state / "projects.json").stat().st_mtime_ns == written.st_mtime_ns


@posix
def test_bindings_are_for_their_owner_alone(tmp_path, state, resolve):
    resolve(tmp_path)
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in state.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        ('{"version": 7}', "unknown_format", "version 7"),
        ('{"version": 1, "folders": 3}', "projects_damaged", "damaged"),
        ("{", "projects_damaged", "damaged"),
    ],
)
def test_unusable_bindings_are_refused_and_kept(tmp_path, state, resolve, content, code, cause):
    file = plain(state) / "projects.json"
    file.write_text(content, encoding="utf-8")
    with pytest.raises(StorageError, match=cause) as refusal:
        resolve(tmp_path)
    assert refusal.value.code == code
    assert file.read_text(encoding="utf-8") == content


def test_processes_that_bind_at_once_lose_no_binding(tmp_path, state):
    script = (
        "import pathlib, sys, dsh_honcho\n"
        "state, parent = map(pathlib.Path, sys.argv[1:])\n"
        "for folder in parent.iterdir(): dsh_honcho.Projects(state).resolve(folder)"
    )
    folders = [plain(tmp_path / parent / str(number)) for parent in "abc" for number in range(20)]
    processes = [
        subprocess.Popen([sys.executable, "-c", script, state, tmp_path / parent])
        for parent in "abc"
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(json.loads((state / "projects.json").read_bytes())["folders"]) == len(folders)


# Folders that arrive with their own `.git`.


def run(folder, *command):
    subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)


def by_tar(source, target, *options):
    run(source, "tar", "-cf", archive := f"{target}.tar", ".")
    run(plain(target), "tar", "-xf", archive, *options)


def by_zip(source, target):
    run(source, "zip", "-ry", archive := f"{target}.zip", ".")
    run(plain(target), "unzip", archive)


ARRIVALS = {
    "tar": by_tar,
    "tar -m": lambda source, target: by_tar(source, target, "-m"),
    "zip": by_zip,
    "cp -R": lambda source, target: run(source, "cp", "-R", source, target),
    "cp -a": lambda source, target: run(source, "cp", "-a", source, target),
}
linux = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's birth times")


@pytest.fixture(params=ARRIVALS)
def arrive(request, tmp_path):
    if sys.platform != "linux" or not shutil.which(request.param.split()[0]):
        pytest.skip("needs Linux's birth times and the program")

    def arrive(source, name="arrived"):
        time.sleep(0.02)  # Longer than a tick of the file system's clock.
        ARRIVALS[request.param](source, tmp_path / name)
        return tmp_path / name

    return arrive


def with_history(folder):
    (folder / "README").write_text("Hello.")
    git(folder, "add", ".")
    return commit(folder)


def clone(source, folder, *options):
    git(source, "clone", *options, source, folder)
    git(folder, "remote", "set-url", "origin", BILLING)
    return folder


@pytest.mark.parametrize("seen_first", [False, True])
def test_a_repository_that_arrives_is_apart_until_it_is_pinned(
    tmp_path, state, resolve, arrive, seen_first
):
    own = with_history(repository(tmp_path / "billing", BILLING))
    arrived = arrive(own)
    if not seen_first:
        resolve(own)
    apart = resolve(arrived)
    assert apart != resolve(own) == "billing-6j23j7umpntiyv2f"
    git(commit(arrived), "gc")
    git(arrived, "remote", "set-url", "origin", BILLING)
    moved = arrived.rename(tmp_path / "moved")
    tree = worktree(moved, tmp_path / "feature")
    git(tmp_path, "clone", moved, "second")
    assert {resolve(each) for each in (moved, plain(moved / "a"), tree, tmp_path / "second")} == {
        apart
    }

    assert Projects(state).link_notice(own) is None
    line = Projects(state).link_notice(tree).partition("configuration: ")[2]
    pins = {Path(folder): project for folder, project in tomllib.loads(line).items()}
    assert resolve(moved, pins=pins) == resolve(tree, pins=pins) == resolve(own)
    assert Projects(state, pins=pins).link_notice(moved) is None


def test_an_arrival_takes_no_remote_for_the_folder_that_it_lands_in(tmp_path, resolve):
    source = with_history(repository(tmp_path / "source", BILLING))
    folders = plain(tmp_path / "downloads"), repository(tmp_path / "scratch")
    before = [resolve(folder) for folder in folders]
    os.utime(source / ".git/config", (1e9, 1e9))
    for folder in folders:
        by_tar(source, folder)
    assert resolve(repository(tmp_path / "own", BILLING)) == "billing-6j23j7umpntiyv2f"
    assert [resolve(folder) for folder in folders] == before


def test_a_clone_of_an_unseen_arrival_stays_with_it(tmp_path, resolve, arrive):
    own = with_history(repository(tmp_path / "billing", BILLING))
    git(tmp_path, "clone", arrived := arrive(own), "second")
    assert resolve(tmp_path / "second") == resolve(arrived) != resolve(own)


@pytest.mark.parametrize("claim", ["gitdir", "worktree", "pruned", "commondir", "link", "remote"])
def test_an_arrival_that_points_into_a_local_repository_is_apart(
    tmp_path, state, resolve, arrive, claim
):
    own = with_history(repository(tmp_path / "billing"))
    worktree(own, tmp_path / "feature")
    source = plain(tmp_path / "source")
    if claim == "link":
        (source / ".git").symlink_to(own / ".git")
    elif claim == "remote":
        with_history(repository(source, own))
    elif claim == "commondir":
        (plain(source / "data") / "commondir").write_text(str(own / ".git"))
        (source / "data/gitdir").write_text("../.git")
        (source / ".git").write_text("gitdir: data")
    else:
        inside = {"gitdir": "", "worktree": "worktrees/feature", "pruned": "worktrees/old"}[claim]
        (source / ".git").write_text(f"gitdir: {own / '.git' / inside}")
    arrived = arrive(source)
    assert resolve(arrived) != resolve(own)
    assert resolve(arrived, pins={own: "pinned"}) != "pinned"
    assert resolve(own) in Projects(state).link_notice(arrived)


@linux
def test_an_arrival_at_the_path_of_a_removed_worktree_is_apart(tmp_path, resolve):
    own = repository(tmp_path / "billing")
    project = resolve(tree := worktree(own, tmp_path / "feature"))
    copy = shutil.copytree(tree, tmp_path / "copy")
    git(own, "worktree", "remove", tree)
    by_tar(copy, tree)
    assert resolve(tree) != project


@pytest.mark.parametrize(
    "kind", ["plain", "packed", "faked date", "no reflog", "expired", "separate", "chmod"]
)
def test_a_clone_made_here_joins_at_first_sight(tmp_path, state, resolve, monkeypatch, kind):
    source = with_history(repository(tmp_path / "source"))
    if kind in ("faked date", "expired"):
        monkeypatch.setenv("GIT_COMMITTER_DATE", "1500000000 +0000")
    if kind == "packed":
        git(source, "gc")
    options = {
        "no reflog": ["-c", "core.logAllRefUpdates=false"],
        "separate": ["--separate-git-dir", tmp_path / "store"],
    }
    folder = clone(
        source, tmp_path / "clone", *options.get(kind, ["--no-local"] * (kind == "plain"))
    )
    if kind == "expired":
        git(commit(folder), "reflog", "expire", "--expire=now", "--all")
        git(folder, "gc", "--prune=now")
    if kind == "chmod":
        for file in folder.rglob("*"):
            file.chmod(0o700)
    assert resolve(folder) == "billing-6j23j7umpntiyv2f"
    assert Projects(state).link_notice(folder) is None


def test_a_worktree_that_was_moved_by_hand_joins_at_first_sight(tmp_path, resolve):
    own = repository(tmp_path / "billing")
    assert resolve(worktree(own, tmp_path / "feature").rename(tmp_path / "moved")) == resolve(own)


@linux
@pytest.mark.parametrize("remote", [None, BILLING])
def test_a_move_between_file_systems_is_followed(tmp_path, resolve, remote):
    project = resolve(own := with_history(repository(tmp_path / "billing", remote)))
    run(tmp_path, "cp", "-a", own, "moved")  # What `mv` does there.
    remove(own)
    assert resolve(tmp_path / "moved") == project
    run(tmp_path, "cp", "-a", "moved", "copy")
    assert resolve(tmp_path / "copy") != project


def test_a_copy_that_an_earlier_release_bound_stays_joined(tmp_path, state, resolve):
    own = with_history(repository(tmp_path / "billing", BILLING))
    tree = shutil.copytree(worktree(own, tmp_path / "feature"), tmp_path / "tree")
    copy = shutil.copytree(own, tmp_path / "copy")
    project = resolve(own)
    stored = json.loads((state / "projects.json").read_bytes())
    stored = {name: stored[name] for name in ("version", "folders", "remotes", "paths")}
    (binding,) = stored["folders"].values()
    stored["folders"][folder_key(copy / ".git")] = binding | {"path": str(copy)}
    stored["paths"][str(tree)] = {"project": project, "main": str(own)}
    (state / "projects.json").write_text(json.dumps(stored))
    assert resolve(copy) == resolve(tree) == project


@linux
def test_a_zip_without_commits_or_times_is_apart(tmp_path, resolve):
    own = repository(tmp_path / "billing", BILLING)
    with zipfile.ZipFile(shutil.make_archive(tmp_path / "billing", "zip", own)) as archive:
        for member in sorted(archive.infolist(), key=lambda member: not member.is_dir()):
            if member.filename.endswith(("description", "config")):
                time.sleep(0.02)  # Longer than a tick of the file system's clock.
            archive.extract(member, tmp_path / "arrived")
    assert resolve(tmp_path / "arrived") != resolve(own)
