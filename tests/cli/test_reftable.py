"""Where git keeps its references in a reftable, its plain files say nothing of branches."""

from subprocess import CompletedProcess

from doxa.context.checkout import Checkout


def test_placeholder_is_no_branch_and_git_tells_what_is_merged(hooked, monkeypatch):
    (hooked.folder / ".git/reftable").mkdir(parents=True)
    (hooked.folder / ".git/HEAD").write_text("ref: refs/heads/.invalid\n")
    (session := hooked.session("monday")).user("Mend the export.", gitBranch=".invalid")
    hooked.run("import", session.path)

    # A git before 2.45 cannot make such a repository.
    def git(command, **_):
        return CompletedProcess(command, 0, b"main\n" if "--merged=HEAD" in command else b"main\ndraft\n")

    monkeypatch.setattr("subprocess.run", git)
    checkout = Checkout(str(hooked.folder))

    assert checkout.branch == "" and [block.branch for block in hooked.blocks()] == [""]
    assert [checkout.has_merged(name) for name in ("main", "draft", "gone")] == [True, False, None]
