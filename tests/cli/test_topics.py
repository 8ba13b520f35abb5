from pathlib import Path

import pandas as pd
import pytest

SUBJECTS = {
    "pets": ["cat", "dog", "vet", "leash", "kitten"],
    "money": ["bank", "loan", "debt", "rate", "bond"],
}


@pytest.fixture
def letters(rng, likely_command):
    subjects = ["pets", "money"] * 30
    texts = [f"The {' and '.join(rng.choice(SUBJECTS[subject], 8))} <i>" for subject in subjects]
    table = pd.DataFrame({"letter_id": [f"L{i}" for i in range(60)], "subject": subjects, "body": texts})
    table.to_csv("letters.csv", index=False)
    return table


@pytest.mark.parametrize("form", ["text", "counts", "folder"])
def test_finds_the_subjects(likely_command, letters, form):
    if form == "counts":
        counts = {word: letters["body"].str.count(word) for words in SUBJECTS.values() for word in words}
        letters.drop(columns="body").assign(**counts).to_csv("letters.csv", index=False)
    for key, subject, text in letters.to_numpy() if form == "folder" else ():
        Path("letters", subject).mkdir(parents=True, exist_ok=True)
        Path("letters", subject, f"{key}.txt").write_text(text)
    source, group = ("letters", "label") if form == "folder" else ("letters.csv", "subject")
    result = likely_command(f"topics {source} --keep {group} --json").json()
    assert sorted(sorted(topic["words"][:5]) for topic in result["topics"]) == sorted(
        map(sorted, SUBJECTS.values())
    )
    table = pd.read_csv("letters-topics.csv")
    assert table.groupby(group)["topic"].nunique().tolist() == [1, 1]
    assert (table["topic_1"] + table["topic_2"]).tolist() == pytest.approx([1] * 60, abs=1e-3)
    page = Path("letters-topics.html").read_text(encoding="utf-8")
    assert (page.count("<blockquote>"), "<i>" in page, "<bdi>pets</bdi> (100%)" in page) == (6, False, True)
    assert likely_command(f"predict letters-topics.likely {source} --keep {group}").out == Path(
        "letters-topics.csv"
    ).read_text(encoding="utf-8")


def test_a_new_document_with_no_known_word_has_no_topic(likely_command, letters):
    assert "2 topics in 60 documents" in likely_command("topics letters.csv --text BODY -k 2").out
    Path("new.csv").write_text("body\nMy KITTEN's vet\nzebra\n")
    known, unknown = likely_command("predict letters-topics.likely new.csv").rows()
    assert set(known["topic_words"].split()) < set(SUBJECTS["pets"])
    assert (unknown["topic"], unknown["note"]) == ("", "no word that the model knows")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("body\nsome words here\n", "", "One document"),
        ("a,b\n1.5,2\n3,4\n", "", "Name the column with --text"),
        ("body\nthe and\nof the\n", "--text body", "vocabulary is empty"),
        ("body\ncat dog\ncat vet\n", "--text bodi", "Did you mean 'body'"),
        ("body\ncat dog\ncat vet\n", "--text body -k 5000", "from 1 to 1,000"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(refusal, text, flags, message):
    Path("bad.csv").write_text(text)
    assert message in refusal(f"topics bad.csv {flags}")
