"""Free text, dirty categories and lists of tags."""

import hashlib
import uuid
import warnings
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import catleaf
from catleaf import CatLeafClassifier
from catleaf.core.errors import CatleafError
from catleaf.features.blocks.text import Text
from catleaf.features.encoding import encode
from catleaf.features.text import bag
from catleaf.model.prepare import prepare
from catleaf.pipeline.dask.limits import require_supported
from catleaf.prepare.store import read_examples, write_examples
from catleaf.prepare.texts import kind_of
from catleaf.prepare.words import runs, words
from catleaf.tables.frames import as_table
from catleaf.tables.text import TEXT
from tests.helpers import fitted, settings_for

QUICK = {"encode": {"method": "auto"}, "auto": {"effort": 1}}
# The letters that filler words are made of, what stands between words, and a word for and against.
SCRIPTS = {
    "english": ("abcdefghiklmnoprstu", " ", "superb", "broken"),
    "chinese": ("的一是在有人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动", "", "满意", "退货"),
    "thai": ("กขคงจชดตทนบปพมยรลวสหอาเแ", "", "ดีมาก", "แย่สุด"),
    "arabic": ("ابتثجحخدرسشصطعفقكلمنهوي", " ", "ممتاز", "سَيِّئ"),
    "emoji": ("".join(map(chr, range(0x1F400, 0x1F430))), "", "👍🏽", "💔"),
}


def reviews(rows, seed=0, script="english"):
    """One word among six says how it went, and is right in nine rows of ten."""
    letters, space, good, bad = SCRIPTS[script]
    filler = list(map("".join, np.random.RandomState(0).choice(list(letters), (150, 4))))
    random = np.random.RandomState(seed)
    happy = random.rand(rows) < 0.5
    texts = [space.join(random.permutation([good if pleased else bad, *random.choice(filler, 5)])) for pleased in happy]
    return pd.DataFrame({"review": texts, "y": (happy ^ (random.rand(rows) < 0.1)).astype(int)})


def films(rows, seed=0):
    random, genres = np.random.RandomState(seed), ["Sci-Fi", "Film noir", *(f"Genre {number}" for number in range(25))]
    lists = ["|".join(random.choice(genres, random.randint(2, 7), replace=False)) for _ in range(rows)]
    return pd.DataFrame({"genres": lists, "y": [int("noir" in genres) for genres in lists]})


def staff(rows, seed=0):
    random = np.random.RandomState(seed)
    role = random.choice(["manager", "Manager", "mnager", "managers", "clerk", "Clerk", "driver", "drivers"], rows)
    offices = list(map("".join, np.random.RandomState(0).choice(list("bcdfghklpstuvw"), (60, 5))))
    titles = [" ".join([*random.choice(offices, random.choice([0, 1, 1, 2])), job]) for job in role]
    return pd.DataFrame({"title": titles, "y": np.array(["ager" in job for job in role]) ^ (random.rand(rows) < 0.1)})


def kind(values):
    counts = pd.Series(list(values)).value_counts(sort=False)
    return kind_of(pa.array(list(counts.index), TEXT), counts.to_numpy())


def test_what_is_read_and_what_is_not():
    random = np.random.RandomState(0)
    assert {kind(reviews(300, script=script).review) for script in SCRIPTS} == {("text", None)}
    assert kind(staff(600).title) == ("category", None)
    assert kind(films(300).genres) == ("tags", "|")
    assert kind(str(random.choice(40, 3, replace=False).tolist()) for _ in range(300)) == ("tags", ",")
    names = list(map("".join, random.choice(list("abcdefghijklmnopqrstuvwxyz"), (300, 9))))
    assert kind(f"{random.choice(names[50:])}, {random.choice(names[:50])}" for _ in range(300)) == ("text", None)
    unread = {
        "uuid": [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(300)],
        "hash": [hashlib.md5(bytes([number % 200])).hexdigest() for number in range(300)],
        "letters": names,
        "numbered": [f"customer_{number}" for number in range(300)],
        "address": [f"10.0.{number % 7}.{number % 250}" for number in range(300)],
        "place": [f"{north:.3f}, {east:.3f}" for north, east in 90 * random.rand(300, 2)],
        "plain": names[:50] * 40,
        "few sentences": list(reviews(20).review) * 5,
    }
    assert {name: found for name, values in unread.items() if (found := kind(values))} == {}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("aZé\u0301ß7 \t'好ก\u0e35\u200d💔", max_size=6), max_size=5))
def test_a_text_is_cut_alike_alone_and_among_others(texts):
    column = pa.array(["sliced off", *texts], TEXT)[1:]
    cut, windows = words(column), runs(column, (3, 4))
    for at, text in enumerate(texts):
        assert cut.filter(cut.owner == at).values.to_pylist() == words(pa.array([text], TEXT)).values.to_pylist()
        padded = f" {text} "
        expected = [padded[start : start + size] for size in (3, 4) for start in range(len(padded) - size + 1)]
        assert sorted(windows.filter(windows.owner == at).values.to_pylist()) == sorted(expected)


def test_case_width_and_the_storing_of_accents_do_not_matter():
    spellings = words(pa.array(["café 12", "CAFE\u0301\n12", "ｃａｆé\u3000１２"], TEXT)).values.to_pylist()
    assert spellings == ["cafe\u0301", "12"] * 3


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_score_reads_any_script(script):
    _, training, held = prepare(as_table(reviews(500, script=script)), given := settings_for(**QUICK), split=True)
    block, _ = Text.offer(training, given).fit(training, given)
    assert roc_auc_score(held.y, block.transform(held.rows)[0]) > 0.85


@pytest.fixture(scope="module")
def mixed():
    """Two columns that count, and one that does not. One review occurs twice, so that the column has codes."""
    frame = reviews(800).assign(genres=films(800).genres, title=staff(800).title)
    frame.loc[1, "review"], frame.loc[2:9, "review"] = frame.review[0], None
    frame["y"] |= films(800).y
    return frame, CatLeafClassifier(effort=1).fit(frame.drop(columns="y"), frame.y)


def test_the_automatic_model_finds_text_and_names_the_words(mixed):
    frame, model = mixed
    said = "\n".join(model.decisions_)
    assert "'review' is read as free text: raised by 'superb'" in said and "lowered by 'broken'" in said
    assert "'genres' is read as a list of tags: raised by 'Film noir'" in said
    assert "words that did not help: 'title'" in said
    new = reviews(300, 1).assign(genres=films(300, 1).genres, title=frame.title[:300])
    new.loc[:9, "review"] = frame.review[10:20].str.upper().to_numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        chance = model.predict_proba(new)[:, 1]
    assert roc_auc_score((new.y | films(300, 1).y)[10:], chance[10:]) > 0.88
    np.testing.assert_array_equal([model.predict_proba(new[at : at + 1])[0, 1] for at in range(5)], chance[:5])


def test_a_saved_model_holds_no_training_text_and_explains_by_words(mixed, cli):
    frame, model = mixed
    catleaf.save(model, "m")
    with zipfile.ZipFile("m") as archive:
        assert not any(frame.review[20].encode() in archive.read(name) for name in archive.namelist())
    new = pd.DataFrame({"review": ["quite SUPERB!", "it came broken", None], "genres": "Sci-Fi", "title": "clerk"})
    new.loc[2, "genres"] = "Western|Film noir"
    new.to_csv("new.csv", index=False)
    cli("explain", "m", "new.csv", "-o", "why.csv")
    why = pd.read_csv("why.csv")
    np.testing.assert_allclose(why.probability, model.predict_proba(new)[:, 1], atol=1e-6)
    assert list(why.reason_1) == ["review", "review", "genres"]
    assert [words.split(", ")[0] for words in why.words_1] == ["superb", "broken", "Film noir"]


def test_an_update_takes_new_texts(mixed, tmp_path):
    frame, model = mixed
    catleaf.save(model, tmp_path / "m")
    new = reviews(60, 2).assign(genres=films(60, 2).genres, title=staff(60, 2).title)
    updated = catleaf.load(tmp_path / "m").partial_fit(new.drop(columns="y"), new.y | films(60, 2).y, force=True)
    assert roc_auc_score(frame.y, updated.predict_proba(frame)[:, 1]) > 0.88


def test_a_dirty_category_carries_over_to_unseen_spellings():
    frame = staff(600)
    model = CatLeafClassifier(effort=1).fit(frame[["title"]] + ", - (x)", frame.y)
    assert model.predict(pd.DataFrame({"title": ["Acting MANAGER (north)", "senior clerk II"]})).tolist() == [1, 0]
    assert "a category with words in it: raised by 'manager'" in "\n".join(model.decisions_)


def test_words_serve_several_classes_and_a_number():
    frame = reviews(600)
    happy = frame.review.str.contains("superb")
    model, *_, held = fitted(frame.assign(y=100 + 50.0 * happy + np.arange(600) % 7 / 3), settings_for(**QUICK))
    assert model.task.loss(held.y, model.predictions(held.rows)) < 5
    frame.loc[::3, "review"] += " parcel"
    classes = np.where(frame.index % 3, np.where(happy, "good", "bad"), "late")
    model, *_, held = fitted(frame.assign(y=classes), settings_for(**QUICK))
    assert np.mean(model.predictions(held.rows).argmax(axis=1) == held.y) > 0.95
    assert [next(iter(telling)) for telling in model.encoder.text.readings[0].telling] == ["broken", "superb", "parcel"]


def test_shuffled_labels_give_chance():
    frame = reviews(1500).assign(y=reviews(1500, 1).y)
    model, _, encoding, held = fitted(frame, settings_for({"text": "review"}, **QUICK))
    column = [feature.name for feature in model.encoder.features].index("review (score of its words)")
    assert abs(roc_auc_score(encoding.training.y, encoding.training.matrix[:, column]) - 0.5) < 0.06
    assert abs(roc_auc_score(held.y, model.predictions(held.rows)) - 0.5) < 0.08


@pytest.mark.parametrize("outcomes", [list("abc"), np.arange(200) / 7])
def test_scores_of_random_classes_and_numbers_say_nothing(outcomes):
    frame, given = reviews(1500).assign(y=np.random.RandomState(1).choice(outcomes, 1500)), settings_for(**QUICK)
    examples = prepare(as_table(frame), given)[1].inside
    _, values = Text.offer(examples, given).fit(examples, given)
    for score, outcome in zip(values, examples.task.outcomes(examples.y), strict=False):
        assert abs(np.corrcoef(score, outcome)[0, 1]) < 0.1


def test_repeated_texts_do_not_flatter_validation():
    """Each text comes three times with one random outcome, beside a column that differs."""
    frame = pd.concat([reviews(300).assign(y=reviews(300, 1).y)] * 3).assign(likes=np.arange(900) * 7 % 101 / 3)
    given = settings_for({"text": "review"}, split={"by": "auto"}, **QUICK)
    model, _, encoding, held = fitted(frame, given)
    column = [feature.name for feature in model.encoder.features].index("review (score of its words)")
    y, score = map(
        np.concatenate, zip(*((fold.valid.y, fold.valid.matrix[:, column]) for fold in encoding.folds), strict=True)
    )
    assert roc_auc_score(y, score) < 0.6 and roc_auc_score(held.y, model.predictions(held.rows)) < 0.65


@pytest.mark.parametrize("outcomes", [[0, 1], list("abcde"), np.arange(200) / 7])
def test_a_repeated_text_is_a_copy_only_if_its_outcome_repeats(outcomes):
    """Otherwise it is a category, which new rows will have too."""
    frame = pd.concat([reviews(200)] * 3).assign(likes=np.arange(600) * 7 % 101 / 3)
    y, given = np.random.RandomState(0).choice(outcomes, 600), settings_for(split={"by": "auto"}, **QUICK)
    copies = prepare(as_table(frame.assign(y=np.tile(y[:200], 3))), given)[1].rows.duplicates
    assert len(set(copies)) == 200 and (copies.reshape(3, 200) == copies[:200]).all()
    assert prepare(as_table(frame.assign(y=y)), given)[1].rows.duplicates is None


@pytest.mark.parametrize("by", ["group", "time"])
def test_a_score_sees_no_label_of_its_group_or_its_future(by):
    frame = reviews(400).assign(author=np.arange(400) % 50, at=pd.date_range("2025-01-01", periods=400))
    roles = {"entity": "author"} if by == "group" else {"time": "at"}
    _, examples, _ = prepare(as_table(frame), given := settings_for(roles, split={"by": by}, **QUICK))
    hidden = np.asarray(frame.author == 7 if by == "group" else frame.index >= 207)
    block = Text.offer(examples, given)
    original, flipped = (block.fit(replace(examples, y=y), given)[1][0] for y in (examples.y, examples.y ^ hidden))
    assert original[207] == flipped[207] and (original != flipped).any()


def test_each_text_is_cut_once(monkeypatch):
    cuts = []
    monkeypatch.setattr(bag, "words", lambda texts: cuts.append(len(texts)) or words(texts))
    _, training, _ = prepare(as_table(reviews(300)), given := settings_for(**QUICK), split=True)
    assert len(encode(training, given).folds) == 5 and cuts == [300]


def test_other_methods_read_text_only_when_told(tmp_path):
    frame = reviews(400).assign(stars=np.arange(400) % 5)
    plain = fitted(frame, settings_for(gb={"n_estimators": 10}))[0]
    assert [feature.name for feature in plain.encoder.features] == ["stars"] and plain.unused == {"review"}
    assert "free text that is not read: 'review'" in plain.encoder.decisions[0]
    model, _, _, held = fitted(frame, settings_for({"text": "REVIEW"}, gb={"n_estimators": 10}))
    write_examples(held, tmp_path / "held.parquet")
    stored = model.predictions(read_examples(tmp_path / "held.parquet").rows)
    np.testing.assert_array_equal(stored, model.predictions(held.rows))
    assert roc_auc_score(held.y, stored) > 0.8


@pytest.mark.parametrize("cells", [["same"], [None, "?"], ["1", "2", "3.5"], ["a,b", "c,d", ","], [None]])
def test_insisting_on_a_column_with_little_to_read(cells):
    frame = pd.DataFrame({"note": np.resize(np.array(cells, object), 60), "x": range(60), "y": np.arange(60) > 29})
    model, *_, held = fitted(frame, settings_for({"text": "note"}, gb={"n_estimators": 5}))
    assert roc_auc_score(held.y, model.predictions(held.rows)) > 0.9


def test_text_is_refused_where_it_cannot_be_read():
    for roles, message in ({"text": "y"}, "cannot also be text"), ({"text": "review", "drop": "review"}, "Remove one"):
        with pytest.raises(CatleafError, match=message):
            prepare(as_table(reviews(60)), settings_for(roles))
    with pytest.raises(CatleafError, match=r"datasets\.d\.text=\['review'\] cannot run on Dask"):
        require_supported(settings_for({"text": "review"}))


def test_inspect_does_not_take_free_text_for_an_id(cli):
    reviews(200).to_csv("rows.csv", index=False)
    said = cli("inspect", "rows.csv").out
    assert "'review' looks like free text" in said and "--id" not in said
