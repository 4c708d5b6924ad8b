"""Drop-in replacements for NLTK's `PerceptronTagger`, `pos_tag` and `pos_tag_sents`."""

import logging
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pkgutil import resolve_name
from types import MethodType
from typing import Any, ClassVar, Self

try:
    import nltk.tag
    from nltk.jsontags import register_tag
    from nltk.tag import perceptron
    from nltk.tag.perceptron import AveragedPerceptron
    from nltk.tag.perceptron import PerceptronTagger as _NltkPerceptronTagger
except ImportError as error:
    raise ImportError(
        "perceptron.nltk needs NLTK: run `pip install nltk`, "
        "or install fast-perceptron with its `nltk` extra"
    ) from error

from perceptron._backend.dispatch import tagger_backend
from perceptron._backend.protocol import CompiledTagger, TaggerBackend
from perceptron._utils.atomic import run_uninterrupted
from perceptron._utils.progress import open_epoch_bar
from perceptron._utils.versions import require_version

require_version("nltk", nltk.__version__, "3.9.1")

__all__ = [
    "AveragedPerceptron",
    "PerceptronTagger",
    "patch",
    "pos_tag",
    "pos_tag_sents",
    "unpatch",
]

TaggedSentence = list[tuple[str, str]]
TrainingSentences = Iterable[Iterable[tuple[str, str]]]
_logger = logging.getLogger(perceptron.__name__)
_NLTK_GLOBALS = vars(perceptron)


@register_tag
class PerceptronTagger(_NltkPerceptronTagger):
    """Averaged perceptron part-of-speech tagger: NLTK's, on a compiled backend.

    This subclass of `nltk.tag.perceptron.PerceptronTagger` takes the same arguments,
    and gives the same tags, confidences and trained weights as the installed NLTK.

    Parameters
    ----------
    load : bool, default=True
        Whether to load a saved model. The default model requires
        ``nltk.download("averaged_perceptron_tagger_eng")``. Pass False to create an
        empty tagger for `train`.
    lang : str, default="eng"
        The language code in the names of the model's files. NLTK distributes models
        for "eng" and "rus".
    loc : str or None, default=None
        The directory of the model's JSON files, which recent versions of NLTK require
        to be under `nltk.data.path`. None searches NLTK's downloaded data. NLTK 3.9.1
        does not have this parameter.

    Attributes
    ----------
    model : AveragedPerceptron
        NLTK's model. `model.weights` is ``{feature: {tag: weight}}``.
    tagdict : dict of str to str
        The tags of frequent, unambiguous words, which bypass the model.
    classes : set of str
        The tags that the model can predict.

    See Also
    --------
    pos_tag : Tag a sentence with NLTK's pretrained model.
    patch : Accelerate code that calls `nltk.pos_tag`.

    Notes
    -----
    The attributes may be assigned or modified in place; the next call uses the new
    values. If an overridden method or an unsupported type could make the compiled
    result differ from NLTK's, the call falls back to NLTK's implementation.

    `tag_sents`, `accuracy`, `save_to_json` and `load_from_json` are inherited from
    NLTK. Instances can be pickled.

    Examples
    --------
    >>> import random
    >>> from perceptron.nltk import PerceptronTagger
    >>> sentences = [
    ...     [("the", "DT"), ("dog", "NN"), ("barks", "VBZ")],
    ...     [("a", "DT"), ("cat", "NN"), ("sleeps", "VBZ")],
    ... ]
    >>> random.seed(0)
    >>> tagger = PerceptronTagger(load=False)
    >>> tagger.train(sentences)
    >>> tagger.tag(["the", "cat", "barks"])
    [('the', 'DT'), ('cat', 'NN'), ('barks', 'VBZ')]
    >>> tagger.accuracy(sentences)
    1.0
    """

    json_tag = "perceptron.nltk.PerceptronTagger"
    _backend: ClassVar[TaggerBackend] = tagger_backend
    _compiled: CompiledTagger | None = None
    _sentences: Any  # NLTK's `_make_tagdict` collects the training sentences here.

    def tag(
        self, tokens: Iterable[str], return_conf: bool = False, use_tagdict: bool = True
    ) -> list[Any]:
        """Tag one tokenized sentence.

        Parameters
        ----------
        tokens : iterable of str of length n_tokens
            The words of the sentence.
        return_conf : bool, default=False
            Whether to return each tag's confidence: its softmax probability, or 1.0
            for a tag from `tagdict`.
        use_tagdict : bool, default=True
            Whether words in `tagdict` take their tag from it. If False, the model
            predicts every tag.

        Returns
        -------
        tagged_tokens : list of tuple of length n_tokens
            ``(token, tag)``, or ``(token, tag, confidence)`` if `return_conf` is True.

        Raises
        ------
        TypeError
            If `tokens` is a string, or contains an element that is not a string.
        ValueError
            If the tagger has been neither trained nor loaded.
        """
        if isinstance(tokens, (str, bytes)):
            raise TypeError(
                f"tokens: expected a list of strings, got a string: {tokens!r:.80}"
            )
        if not hasattr(tokens, "__len__"):
            tokens = list(tokens)
        model = self.model
        compiled = self._compiled
        nltk_tag = super().tag
        is_original_tag = _is_original_method(nltk_tag, self)
        if is_original_tag and _is_original_method(model.predict, model):
            try:
                if compiled is None or not compiled.is_cache_valid(model, self.tagdict):
                    compiled = self._compiled = self._compile_tagger(is_training=False)
                softmax = model._softmax if return_conf else None
                overrides_normalize, overrides_get_features = self._detect_overrides()
                return compiled.tag_sentence(
                    self,
                    tokens,
                    overrides_normalize,
                    overrides_get_features,
                    use_tagdict,
                    softmax,
                )
            except NotImplementedError:
                pass  # Fall back to NLTK.
        if return_conf or not use_tagdict:
            return nltk_tag(tokens, return_conf, use_tagdict)
        return nltk_tag(tokens)  # A patched `tag` may accept only `tokens`.

    def train(
        self,
        sentences: TrainingSentences,
        save_loc: Any = None,
        nr_iter: int = 5,
        *,
        progress: bool = False,
    ) -> None:
        """Train the model, continuing from its current weights.

        The sentences are shuffled after each epoch with the `random` module, so call
        `random.seed` first for a reproducible model.

        Parameters
        ----------
        sentences : iterable of list of (str, str)
            The training sentences, each a non-empty list of ``(word, tag)`` pairs.
        save_loc : str or None, default=None
            The directory in which `save_to_json` saves the trained model. If None,
            the model is not saved.
        nr_iter : int, default=5
            The number of epochs.
        progress : bool, default=False
            Whether to show a progress bar with each epoch's training accuracy.

        Returns
        -------
        None
            `model`, `tagdict` and `classes` are updated in place.

        Raises
        ------
        TypeError
            If a word is not a string.
        ValueError
            If `sentences` is empty, or a sentence is not a non-empty list of pairs.

        Notes
        -----
        Training is atomic: after an exception, including `KeyboardInterrupt`, the
        tagger is unchanged. A call that falls back to NLTK's implementation is not
        atomic and shows no progress bar.
        """
        model = self.model
        rng = _get_shuffle_rng()
        is_supported = (
            _is_original_model(model)
            and isinstance(self.tagdict, dict)
            and _is_original_method(super().train, self)
        )
        if rng is None or not is_supported:
            return super().train(sentences, save_loc, nr_iter)
        initial_step_count = model.i
        initial_classes = model.classes
        snapshots = [
            (collection, collection.copy())
            for collection in (self.tagdict, self.classes)
        ]
        try:
            self._train_with_fallback(sentences, nr_iter, progress, rng)
        except BaseException:
            if model.i == initial_step_count:  # The weights are unchanged.
                model.classes = initial_classes
                for collection, content in snapshots:
                    collection.clear()
                    collection.update(content)
            raise
        finally:
            self._sentences = None
        if save_loc is not None:  # NLTK 3.9.1 has no `lang`.
            self.save_to_json(lang=getattr(self, "lang", "xxx"), loc=save_loc)

    def _train_with_fallback(
        self,
        sentences: TrainingSentences,
        n_epochs: int,
        progress: bool,
        rng: random.Random,
    ) -> None:
        """Build `tagdict`, then train on the backend or fall back to NLTK."""
        self._sentences = []
        is_original = _is_original_method(self._make_tagdict, self)
        self._make_tagdict(
            map(_validate_sentence, sentences) if is_original else sentences
        )
        sentence_list = list(map(_validate_sentence, self._sentences))
        rng_state = rng.getstate()
        if not sentence_list:
            raise ValueError("Training needs at least 1 sentence, got no sentences.")
        self.model.classes = self.classes
        try:
            self._run_epochs(sentence_list, n_epochs, progress, rng)
        except NotImplementedError:  # No weight has changed, so NLTK can restart.
            rng.setstate(rng_state)
            is_exhausted = isinstance(sentences, Iterator)
            super().train(sentence_list if is_exhausted else sentences, None, n_epochs)

    def _run_epochs(
        self,
        sentences: list[TaggedSentence],
        n_epochs: int,
        progress: bool,
        rng: random.Random,
    ) -> None:
        """Train a compiled copy of the model, then commit its state atomically."""
        model = self.model
        trainer = self._compile_tagger(is_training=True)
        overrides_normalize, overrides_get_features = self._detect_overrides()
        encoded_sentences = [
            trainer.encode_sentence(pairs, overrides_get_features)
            for pairs in sentences
        ]
        n_tokens = sum(map(len, sentences))
        with open_epoch_bar(n_epochs, progress, "accuracy={:.2%}") as update_progress:
            for epoch in range(n_epochs):
                n_correct = sum(
                    trainer.train_sentence(
                        self, sentence, overrides_normalize, overrides_get_features
                    )
                    for sentence in encoded_sentences
                )
                rng.shuffle(encoded_sentences)
                accuracy = n_correct / n_tokens
                _logger.info(
                    "Iter %r: %r/%r=%r", epoch, n_correct, n_tokens, accuracy * 100
                )
                update_progress(epoch + 1, accuracy)
        weights, totals, last_steps, step_count = trainer.get_result()
        run_uninterrupted(
            [
                partial(model.weights.update, weights),
                partial(model._totals.update, totals),
                partial(model._tstamps.update, last_steps),
                partial(setattr, model, "i", step_count),
            ]
        )

    def _compile_tagger(self, is_training: bool) -> CompiledTagger:
        if not _check_nltk_compatibility():
            raise NotImplementedError(
                f"The tagger of NLTK {nltk.__version__} differs from the backend's."
            )
        return self._backend.make_tagger(self.model, self.tagdict, is_training)

    def _detect_overrides(self) -> tuple[bool, bool]:
        """Return whether `normalize` and `_get_features` are overridden."""
        return (
            not _is_original_method(self.normalize, self),
            not _is_original_method(self._get_features, self),
        )

    def __getstate__(self) -> dict[str, Any]:
        """Return the instance's attributes without the compiled cache."""
        return {
            name: value for name, value in vars(self).items() if name != "_compiled"
        }


def _is_original_method(
    method: Any, owner: Any, module_globals: dict[str, Any] = _NLTK_GLOBALS
) -> bool:
    """Return whether `method` is bound to `owner` and defined in `module_globals`."""
    return (
        type(method) is MethodType
        and method.__self__ is owner
        and getattr(method.__func__, "__globals__", None) is module_globals
    )


def _is_original_model(model: Any) -> bool:
    """Return whether the training methods of `model` are those that NLTK defines."""
    methods = model.predict, model.update, model.average_weights
    return all(_is_original_method(method, model) for method in methods)


def _get_shuffle_rng() -> random.Random | None:
    """Return the generator of `nltk.tag.perceptron.random.shuffle`.

    Return None unless that is the original method of an exact `random.Random`. Any
    other function may inspect the sentences, or have state that a fallback cannot
    restore.
    """
    shuffle = getattr(_NLTK_GLOBALS.get("random"), "shuffle", None)
    rng = getattr(shuffle, "__self__", None)
    is_standard = type(rng) is random.Random and _is_original_method(
        shuffle, rng, vars(random)
    )
    return rng if is_standard else None


@cache
def _check_nltk_compatibility() -> bool:
    """Return whether the backend and NLTK agree on training and tagging one sentence.

    If NLTK's methods are patched, raise NotImplementedError, which is not cached.
    """
    words = ["The", "U.S.", "well-known", "1999", "7th", "42", "-", "", "Éclairs"]
    nltk_tagger = _NltkPerceptronTagger(load=False)
    model = nltk_tagger.model
    methods = nltk_tagger.tag, nltk_tagger.normalize, nltk_tagger._get_features
    if not (
        _is_original_model(model)
        and all(_is_original_method(method, nltk_tagger) for method in methods)
    ):
        raise NotImplementedError("A method of NLTK's tagger classes is patched.")
    # Each word is its own true tag, so every step is a mistake and updates weights.
    model.classes = {*words, "~"}
    trainer = tagger_backend.make_tagger(model, {}, True)
    encoded_sentence = trainer.encode_sentence([(word, word) for word in words], False)
    trainer.train_sentence(nltk_tagger, encoded_sentence, False, False)
    weights = trainer.get_result()[0]
    with suppress(TypeError, ValueError):  # A later NLTK may have other signatures.
        context = [
            *nltk_tagger.START,
            *map(nltk_tagger.normalize, words),
            *nltk_tagger.END,
        ]
        prev, prev2 = nltk_tagger.START
        for i, word in enumerate(words):
            features = nltk_tagger._get_features(i, word, context, prev, prev2)
            prev, prev2 = model.predict(features)[0], prev
            model.update(word, prev, features)
        model.average_weights()
        tagger = tagger_backend.make_tagger(model, {}, False)
        tags = tagger.tag_sentence(
            nltk_tagger, words, False, False, True, model._softmax
        )
        return repr(weights) == repr(model.weights) and tags == nltk_tagger.tag(
            words, True
        )
    return False


def _validate_sentence(sentence: Any) -> Any:
    """Return `sentence` as a non-empty list or tuple of (word, tag) pairs."""
    pairs = sentence if isinstance(sentence, (list, tuple)) else list(sentence)
    if not pairs or isinstance(pairs[0], str):
        raise ValueError(
            "Each element of sentences must be a non-empty list of (word, tag) pairs, "
            f"not {sentence!r:.80}."
        )
    return pairs


def _accelerate_tagger(nltk_tagger: Any) -> Any:
    """Return a `PerceptronTagger` that shares the `__dict__` of `nltk_tagger`.

    An object that is not exactly of NLTK's class is returned unchanged.
    """
    if type(nltk_tagger) is not _NltkPerceptronTagger:
        return nltk_tagger
    tagger = object.__new__(PerceptronTagger)
    tagger.__dict__ = nltk_tagger.__dict__
    return tagger


def pos_tag(
    tokens: Iterable[str], tagset: str | None = None, lang: str = "eng"
) -> TaggedSentence:
    """Tag one tokenized sentence with NLTK's pretrained model.

    The result equals that of `nltk.pos_tag`. The English model requires
    ``nltk.download("averaged_perceptron_tagger_eng")``.

    Parameters
    ----------
    tokens : iterable of str of length n_tokens
        The words of the sentence.
    tagset : str or None, default=None
        The tagset to map the tags to, such as "universal", which requires
        ``nltk.download("universal_tagset")``. None keeps the model's tags.
    lang : {"eng", "rus"}, default="eng"
        The language: English or Russian.

    Returns
    -------
    tagged_tokens : list of (str, str) of length n_tokens
        The ``(token, tag)`` pairs.

    Raises
    ------
    LookupError
        If the model or the tagset has not been downloaded.

    See Also
    --------
    pos_tag_sents : Tag several sentences.
    """
    try:
        get_tagger, tag_tokens = nltk.tag._get_tagger, nltk.tag._pos_tag
    except AttributeError:  # The names are private, so NLTK may remove them.
        return nltk.tag.pos_tag(tokens, tagset, lang)
    return tag_tokens(tokens, tagset, _accelerate_tagger(get_tagger(lang)), lang)


def pos_tag_sents(
    sentences: Iterable[Iterable[str]], tagset: str | None = None, lang: str = "eng"
) -> list[TaggedSentence]:
    """Tag several tokenized sentences with NLTK's pretrained model.

    The result equals that of `nltk.pos_tag_sents`. The English model requires
    ``nltk.download("averaged_perceptron_tagger_eng")``.

    Parameters
    ----------
    sentences : iterable of iterable of str, of length n_sentences
        The words of each sentence.
    tagset : str or None, default=None
        The tagset to map the tags to, such as "universal", which requires
        ``nltk.download("universal_tagset")``. None keeps the model's tags.
    lang : {"eng", "rus"}, default="eng"
        The language: English or Russian.

    Returns
    -------
    tagged_sentences : list of list of (str, str), of length n_sentences
        The ``(token, tag)`` pairs of each sentence.

    Raises
    ------
    LookupError
        If the model or the tagset has not been downloaded.

    See Also
    --------
    pos_tag : Tag one sentence.
    """
    return [pos_tag(tokens, tagset, lang) for tokens in sentences]


class _PatchedGetTagger:
    """Wraps `nltk.tag._get_tagger`, which still loads and caches the taggers."""

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original = original

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _accelerate_tagger(self.original(*args, **kwargs))

    def __getattr__(self, name: str) -> Any:  # such as `cache_clear`
        return getattr(self.original, name)

    # Like the function that it wraps, it is copied and pickled by reference.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Callable[[str], Any], tuple[str]]:
        return resolve_name, ("nltk.tag:_get_tagger",)


def patch() -> None:
    """Make `nltk.pos_tag` and `nltk.pos_tag_sents` use the compiled tagger.

    Their results do not change. The patch also applies to modules that have already
    imported them, such as TextBlob. It affects this process and its forks; a spawned
    worker must call `patch` itself. Repeated calls have no further effect.

    Returns
    -------
    None

    Raises
    ------
    RuntimeError
        If the installed NLTK has no `nltk.tag._get_tagger`, which this replaces.

    See Also
    --------
    unpatch : Undo the patch.

    Examples
    --------
    >>> import perceptron.nltk
    >>> perceptron.nltk.patch()
    >>> perceptron.nltk.unpatch()
    """
    if not hasattr(nltk.tag, "_get_tagger"):
        raise RuntimeError(
            f"Cannot patch NLTK {nltk.__version__}: it has no private function "
            "nltk.tag._get_tagger. Use perceptron.nltk.PerceptronTagger instead."
        )
    unpatch()
    nltk.tag._get_tagger = _PatchedGetTagger(nltk.tag._get_tagger)


def unpatch() -> None:
    """Make `nltk.pos_tag` and `nltk.pos_tag_sents` use NLTK's tagger again.

    This has no effect if `patch` has not been called.

    Returns
    -------
    None

    See Also
    --------
    patch : Apply the patch.
    """
    if isinstance(getattr(nltk.tag, "_get_tagger", None), _PatchedGetTagger):
        nltk.tag._get_tagger = nltk.tag._get_tagger.original
