"""`pos_tag`, `patch` and saved models. Small models replace NLTK's downloads."""

import copy
import json
import pickle
import re
from pathlib import Path

import nltk
import pytest
from nltk.tag import pos_tag as imported_pos_tag
from nltk.tag.perceptron import PerceptronTagger as NltkTagger
from nltk.tokenize.punkt import PunktParameters, save_punkt_params
from support import run_python
from tagger_support import (
    CORPUS,
    SENTENCES,
    assert_same_tags,
    is_compiled_call,
    make_corpus,
    train_tagger,
)

import perceptron.nltk
from perceptron._utils.versions import require_version
from perceptron.nltk import PerceptronTagger, patch, unpatch

pytestmark = pytest.mark.usefixtures("compiled_backend", "nltk_data")
requires_json_saving = pytest.mark.skipif(
    nltk.__version__ == "3.9.1", reason="save_to_json is broken"
)


@pytest.fixture
def nltk_data(tmp_path, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    for lang, n_tags in ("eng", 5), ("rus", 3):
        name = f"averaged_perceptron_tagger_{lang}"
        (model_directory := tmp_path / "taggers" / name).mkdir(parents=True)
        parts = train_tagger(
            PerceptronTagger, make_corpus(n_tags=n_tags)
        ).encode_json_obj()
        for kind, part in zip(("weights", "tagdict", "classes"), parts, strict=True):
            (model_directory / f"{name}.{kind}.json").write_text(json.dumps(part))
    (tmp_path / "taggers/universal_tagset").mkdir()
    (tmp_path / "taggers/universal_tagset/en-ptb.map").write_text("T1\tNOUN\n")
    (punkt_directory := tmp_path / "tokenizers/punkt_tab/english").mkdir(parents=True)
    save_punkt_params(PunktParameters(), str(punkt_directory))
    clear_cache = nltk.tag._get_tagger.cache_clear
    yield tmp_path
    unpatch()
    clear_cache()


@requires_json_saving
@pytest.mark.parametrize(
    ("writer", "reader"),
    [(PerceptronTagger, NltkTagger), (NltkTagger, PerceptronTagger)],
)
def test_json_models_are_interchangeable(nltk_data, writer, reader):
    saved = writer(load=False)
    loaded = train_tagger(reader, make_corpus(n_tags=2))
    loaded.tag(SENTENCES[0])
    saved.train(CORPUS, str(nltk_data / "model"))
    loaded.load_from_json("eng", str(nltk_data / "model"))
    assert_same_tags(saved, loaded)


@pytest.mark.parametrize(
    ("lang", "tagset"), [("eng", None), ("eng", "universal"), ("rus", None)]
)
def test_pos_tag(lang, tagset):
    expected = nltk.pos_tag_sents(SENTENCES, tagset, lang)
    patch()
    for module in perceptron.nltk, nltk:
        assert module.pos_tag_sents(SENTENCES, tagset, lang) == expected
        assert module.pos_tag(SENTENCES[0], tagset, lang) == expected[0]


def test_patch_and_unpatch_are_idempotent():
    original = nltk.tag._get_tagger
    for action in unpatch, patch, patch, unpatch, unpatch:
        action()
        assert is_compiled_call(lambda: imported_pos_tag(SENTENCES[0])) == (
            action is patch
        )
        assert is_compiled_call(lambda: nltk.pos_tag_sents(SENTENCES)) == (
            action is patch
        )
        assert is_compiled_call(lambda: perceptron.nltk.pos_tag(SENTENCES[0]))
    assert nltk.tag._get_tagger is original


def test_patched_function_is_copied_and_pickled_by_reference():
    original = nltk.tag._get_tagger
    patch()
    patched = nltk.tag._get_tagger
    serialized = pickle.dumps(patched)
    assert copy.copy(patched) is patched
    assert copy.deepcopy(patched) is patched
    assert pickle.loads(serialized) is patched
    assert b"perceptron" not in serialized
    unpatch()
    assert pickle.loads(serialized) is original
    assert copy.copy(patched) is patched


def test_patch_preserves_modifications_of_cached_tagger():
    cached_tagger = nltk.tag._get_tagger("eng")
    cached_tagger.tagdict["a"] = "A"
    assert perceptron.nltk.pos_tag(["a"]) == [("a", "A")]
    patch()
    assert nltk.pos_tag(["a"]) == [("a", "A")]
    cached_tagger.tagdict = {**cached_tagger.tagdict, "b": "B"}
    nltk.tag._get_tagger("eng").tagdict = {**cached_tagger.tagdict, "c": "C"}
    for action in patch, unpatch:
        action()
        assert [tag for _, tag in nltk.pos_tag(list("abc"))] == list("ABC")
    assert b"perceptron._" not in pickle.dumps(cached_tagger)
    patch()
    nltk.tag._get_tagger.cache_clear()
    assert nltk.pos_tag(["a"]) != [("a", "A")]


def test_patch_preserves_custom_tagger(monkeypatch):
    monkeypatch.setattr(nltk.tag, "_get_tagger", lambda _: nltk.DefaultTagger("X"))
    patch()
    assert nltk.pos_tag(["a"]) == perceptron.nltk.pos_tag(["a"]) == [("a", "X")]
    unpatch()


def test_textblob():
    textblob = pytest.importorskip("textblob")
    text = " ".join(word for words in SENTENCES for word in words)
    expected = textblob.TextBlob(text).tags
    assert len({tag for _, tag in expected}) > 3
    patch()
    assert textblob.TextBlob(text).tags == expected
    assert is_compiled_call(lambda: textblob.TextBlob(text).tags)


def test_nltk_without_get_tagger(monkeypatch):
    monkeypatch.delattr(nltk.tag, "_get_tagger")
    monkeypatch.setattr(nltk.tag, "pos_tag", lambda *_: "NLTK's result")
    with pytest.raises(
        RuntimeError, match=r"no private function nltk\.tag\._get_tagger"
    ):
        patch()
    assert perceptron.nltk.pos_tag(["a"]) == "NLTK's result"


def test_averaged_perceptron_is_exported():
    assert perceptron.nltk.AveragedPerceptron is nltk.tag.perceptron.AveragedPerceptron


def test_unsupported_nltk_version_raises():
    code = "import nltk; nltk.__version__ = '3.8.1'; import perceptron.nltk"
    message = "ImportError: fast-perceptron needs nltk 3.9.1 or later, but 3.8.1 is"
    assert message in run_python(code).stderr


def test_versions_compare_as_numbers():
    for installed in "1.6", "1.6.0", "1.10.dev0", "2.0rc1", "unknown":
        require_version("package", installed, "1.6")
    for installed in "1.5.2", "0.24", "1.5rc1":
        with pytest.raises(ImportError, match=r"package 1\.6 or later"):
            require_version("package", installed, "1.6")


@pytest.fixture
def run_examples(nltk_data, monkeypatch):
    """Return a function that runs a section of from-nltk.md and returns its globals.

    It includes the blocks marked `py`, which need data and test_docs.py omits.
    """
    page = (Path(__file__).parents[2] / "docs/from-nltk.md").read_text("utf-8")
    sections = dict(text.split("\n", 1) for text in page.split("\n## "))
    monkeypatch.chdir(nltk_data)

    def run_section(heading, **namespace):
        for block in re.findall(r"(?s)```py(?:thon)?\n(.*?)```", sections[heading]):
            exec(block, namespace)
        return namespace

    return run_section


def test_textblob_example(run_examples):
    pytest.importorskip("textblob")
    actual = run_examples("Libraries that call NLTK")["tags"]
    assert actual == nltk.pos_tag(["The", "dog", "barks", "."])[:-1]


@requires_json_saving
def test_saving_example(run_examples):
    namespace = run_examples("Training, saving and loading")
    assert list(namespace["model_directory"].glob("*.weights.json"))
    assert_same_tags(namespace["loaded"], namespace["tagger"])


def test_pythainlp_example(run_examples, tmp_path, monkeypatch):
    """The `dev` extra installs PyThaiNLP, whose wheel contains the model."""
    monkeypatch.setenv("PYTHAINLP_OFFLINE", "1")
    monkeypatch.setenv("PYTHAINLP_DATA", str(tmp_path / "pythainlp"))
    pytest.importorskip("pythainlp")
    namespace = run_examples("PyThaiNLP's models", PerceptronTagger=PerceptronTagger)
    assert namespace["tags"] == namespace["pythainlp_tagger"].tag(namespace["words"])
    assert [tag for _, tag in namespace["tags"]] == ["NOUN", "VERB", "NOUN"]
