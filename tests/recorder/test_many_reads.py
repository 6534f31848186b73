"""In the middle of thousands of reads, each is still recorded, and the one that matters is seen."""

from corpus.stage import TOKEN

SEARCH = """
import sys
for n in range(3000):
    open(f"node_modules/a/{n % 50}.js").close()
    if n == 1500:
        print(open(sys.argv[1]).read(), flush=True)
"""


def search(user, odd_one):
    user.write({f"node_modules/a/{n}.js": "" for n in range(50)})
    user.firsthand("run", "--", "python3", "-c", SEARCH, odd_one)


def test_each_open_is_an_event_that_can_be_proved(user):
    user.write({"notes": ""})
    search(user, "notes")
    opens = [x for x in user.json("events", "last", "--kind", "open") if "/a/" in x["path"]]
    assert [x["path"].rpartition("/")[2] for x in opens] == [f"{n % 50}.js" for n in range(3000)]
    user.firsthand("prove", "last", opens[2345]["seq"], "-o", "../proof.json")
    assert "45.js" in (user.home / "proof.json").read_text()
    user.firsthand("verify", "../proof.json")
    user.firsthand("verify", "last")


def test_a_secret_in_an_ordinary_file_among_them_is_learnt(user):
    user.write({"deploy.sh": f"curl -H 'Authorization: {TOKEN}'\n"})
    search(user, "deploy.sh")
    learnt = user.json("events", "last", "--kind", "secret")
    assert str(user.workspace / "deploy.sh") in [each["path"] for each in learnt]
