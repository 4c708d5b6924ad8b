# Greedy left-to-right tagging with the features of NLTK's `PerceptronTagger`.
# `perceptron._backend.protocol.CompiledTagger` documents the methods that Python calls.
#
# A feature's key is a string, and building those strings dominates NLTK's run time. Here each
# distinct word, suffix or tag is interned as a term, which caches pointers to its features.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_FromObject
from libc.stdint cimport uint64_t, uintptr_t
from libc.string cimport memset

from simd.arena cimport allocate_aligned
from simd.vector cimport prefetch_l1
from tagger.dict_version cimport get_dict_version
from tagger.features cimport TagFeature, prefetch_tag_feature
from tagger.tuning cimport TAGGER_BATCH_SIZE, TAGGER_CHARS_PER_CACHE_ENTRY, TAGGER_MAX_CACHE_SIZE

import numpy as np


# The feature templates, in NLTK's summation order. PREV and PREV2 are the tokens at offsets -1
# and -2, and NEXT and NEXT2 those at +1 and +2.
cdef enum TagTemplate:
    TEMPLATE_BIAS
    TEMPLATE_SUFFIX
    TEMPLATE_FIRST_CHAR
    TEMPLATE_PREV_TAG
    TEMPLATE_PREV2_TAG
    TEMPLATE_TAG_BIGRAM
    TEMPLATE_WORD
    TEMPLATE_PREV_TAG_AND_WORD
    TEMPLATE_PREV_WORD
    TEMPLATE_PREV_SUFFIX
    TEMPLATE_PREV2_WORD
    TEMPLATE_NEXT_WORD
    TEMPLATE_NEXT_SUFFIX
    TEMPLATE_NEXT2_WORD
    N_TAG_TEMPLATES

# The key prefix of each template, in the same order. Saved models depend on these strings.
cdef tuple TAG_TEMPLATE_PREFIXES = (
    "bias",
    "i suffix ",
    "i pref1 ",
    "i-1 tag ",
    "i-2 tag ",
    "i tag+i-2 tag ",
    "i word ",
    "i-1 tag+i word ",
    "i-1 word ",
    "i-1 suffix ",
    "i-2 word ",
    "i+1 word ",
    "i+1 suffix ",
    "i+2 word ",
)
# The methods that NLTK calls on a word or a tag.
cdef tuple TAGGER_STR_METHODS = (
    "__bool__", "__contains__", "__eq__", "__getitem__", "__hash__", "__len__", "isdigit", "lower",
)

# Two templates depend on both a term and the previous tag. The term stores those features in a
# trie, which branches on two bits of the address of the tag's term at each level.
cdef struct TagTrieNode:
    PyObject* prev_tag  # a `_TaggerTerm`
    TagFeature* feature
    TagTrieNode* children[4]


@cython.final
@cython.no_gc
cdef class _TaggerTerm:
    """An interned string, with the cached results of the lookups that depend on it."""

    cdef str text
    cdef bint is_tagdict_cached  # whether `tagdict_term` has been looked up
    # Borrowed references, which the tagger keeps alive. Each is NULL until first use.
    cdef PyObject* normalized_term  # the term of `normalize(text)`
    cdef PyObject* tagdict_term  # the term of `tagdict[text]`, if that exists
    cdef PyObject* tag_object  # for a tag, the model's object, which may be of a `str` subclass
    cdef TagFeature* features[<int>N_TAG_TEMPLATES]  # each NULL until first use
    cdef TagTrieNode* bigram_trie  # TEMPLATE_TAG_BIGRAM, with this term as the tag at offset -2
    cdef TagTrieNode* word_trie  # TEMPLATE_PREV_TAG_AND_WORD, with this term as the word


@cython.final
cdef class _CompiledTagger(_TagWeights):
    cdef object tagdict
    cdef uint64_t tagdict_version
    cdef dict text_to_term
    cdef list class_terms  # the term of each class, by class index
    cdef Py_ssize_t cache_size  # the number of terms and trie nodes
    cdef object validated_str_type  # the last `str` subclass that `convert_to_str` accepted

    def __init__(self, model, tagdict, bint is_training):
        _TagWeights.__init__(self, model, is_training)
        self.tagdict = tagdict
        self.tagdict_version = track_tagger_dict(tagdict)
        self.text_to_term = {}
        self.class_terms = [self.intern_tag(tag) for tag in self.tags[:self.n_classes]]

    def __reduce__(self):
        """Pickle as None, because this object is only a cache."""
        return type(None), ()

    def is_cache_valid(self, model, tagdict, /):
        return (
            tagdict is self.tagdict
            and get_dict_version(<PyObject*>tagdict) == self.tagdict_version
            and self.cache_size < TAGGER_MAX_CACHE_SIZE
            and self.matches_model(model)
        )

    def tag_sentence(
        self,
        nltk_tagger,
        tokens,
        bint overrides_normalize,
        bint overrides_get_features,
        bint use_tagdict,
        softmax,
        /,
    ):
        cdef list words = list(tokens)
        cdef tuple word_terms = self.intern_words(words, overrides_get_features)
        return self.decode_sentence(
            nltk_tagger,
            words,
            word_terms,
            None,
            overrides_normalize,
            overrides_get_features,
            use_tagdict,
            softmax,
        )

    def encode_sentence(self, tagged_words, bint overrides_get_features, /):
        cdef list words = []
        cdef list true_tags = []
        for word, tag in tagged_words:
            words.append(word)
            true_tags.append(self.intern_text(tag))
            PyErr_CheckSignals()
        # The garbage collector stops tracking these tuples. Lists would cause long pauses.
        return tuple(words), self.intern_words(words, overrides_get_features), tuple(true_tags)

    def train_sentence(
        self,
        nltk_tagger,
        encoded_sentence,
        bint overrides_normalize,
        bint overrides_get_features,
        /,
    ):
        cdef tuple word_terms, true_tags
        cdef list predicted_tags
        cdef Py_ssize_t n_correct = 0
        cdef Py_ssize_t i
        words, word_terms, true_tags = encoded_sentence
        predicted_tags = self.decode_sentence(
            nltk_tagger,
            words,
            word_terms,
            true_tags,
            overrides_normalize,
            overrides_get_features,
            use_tagdict=True,
            softmax=None,
        )
        for i in range(len(predicted_tags)):
            n_correct += predicted_tags[i] is true_tags[i]
        return n_correct

    cdef list decode_sentence(
        self,
        nltk_tagger,
        words,
        tuple word_terms,
        tuple true_tags,
        bint overrides_normalize,
        bint overrides_get_features,
        bint use_tagdict,
        softmax,
    ):
        """Predict each word's tag from left to right.

        If `true_tags` is None, return tuples (word, tag), or (word, tag, confidence) if
        `softmax` is given. Otherwise, train on each word and return the predicted tags' terms.
        """
        cdef TagFeature* batch_features[TAGGER_BATCH_SIZE][<int>N_TAG_TEMPLATES]
        cdef TagFeature** features
        cdef double* feature_values = NULL
        cdef Py_ssize_t n_features = N_TAG_TEMPLATES
        cdef Py_ssize_t i, j, predicted_class, true_class
        cdef list output = [None] * len(word_terms)
        cdef list context_terms
        cdef dict key_to_value
        cdef _TaggerTerm tag, true_tag, prev_tag, prev2_tag

        start_tag, start2_tag = nltk_tagger.START
        prev_tag = self.intern_tag(start_tag)
        prev2_tag = self.intern_tag(start2_tag)
        if overrides_get_features:
            context = (
                nltk_tagger.START
                + [nltk_tagger.normalize(word) for word in words]
                + nltk_tagger.END
            )
        else:
            context_terms = self.build_context(nltk_tagger, words, word_terms, overrides_normalize)
            context_terms[0] = prev_tag
            context_terms[1] = prev2_tag

        for i in range(len(word_terms)):
            if i % TAGGER_BATCH_SIZE == 0:
                PyErr_CheckSignals()
                if not overrides_get_features:
                    self.gather_word_features(
                        word_terms, context_terms, i, use_tagdict, batch_features
                    )

            if use_tagdict and (<_TaggerTerm>word_terms[i]).tagdict_term != NULL:
                tag = <_TaggerTerm>(<_TaggerTerm>word_terms[i]).tagdict_term
                confidence = 1.0
            else:
                if overrides_get_features:
                    prev = <object>prev_tag.tag_object
                    prev2 = <object>prev2_tag.tag_object
                    key_to_value = dict(
                        nltk_tagger._get_features(i, words[i], context, prev, prev2)
                    )
                    n_features = len(key_to_value)
                    scratch = bytearray(n_features * (sizeof(double) + sizeof(TagFeature*)))
                    feature_values = <double*><char*>scratch
                    features = <TagFeature**>(feature_values + n_features)
                    for j, (key, value) in enumerate(key_to_value.items()):
                        features[j] = self.intern_feature(key)
                        feature_values[j] = validate_tagger_number(value)
                else:
                    features = batch_features[i % TAGGER_BATCH_SIZE]
                    self.gather_tag_features(
                        <_TaggerTerm>context_terms[i + 2], prev_tag, prev2_tag, features
                    )
                predicted_class = self.predict_class_index(features, feature_values, n_features)
                tag = <_TaggerTerm>self.class_terms[predicted_class]
                if true_tags is not None:
                    true_tag = <_TaggerTerm>true_tags[i]
                    if true_tag is tag:
                        true_class = predicted_class
                    else:
                        true_class = self.encode_tag(true_tag.text)
                    self.update_if_misclassified(features, n_features, true_class, predicted_class)
                if softmax is not None:
                    scores = self.compute_scores(features, feature_values, n_features, nltk_tagger)
                    confidence = max(softmax(scores))

            if true_tags is not None:
                output[i] = tag
            elif softmax is None:
                output[i] = untrack_tag_pair((words[i], <object>tag.tag_object))
            else:
                output[i] = words[i], <object>tag.tag_object, confidence
            prev2_tag = prev_tag
            prev_tag = tag
        return output

    cdef tuple intern_words(self, list words, bint overrides_get_features):
        """Return the term of each word, with its `tagdict_term` looked up."""
        cdef tuple word_terms = PyTuple_New(len(words))
        cdef Py_ssize_t i
        cdef _TaggerTerm term, tag_term
        for i, word in enumerate(words):
            if not (overrides_get_features or isinstance(word, str)):
                raise TypeError(f"tokens[{i}] must be a string, got {word!r}.")
            term = self.intern_text(word)
            Py_INCREF(term)
            PyTuple_SET_ITEM(word_terms, i, term)
            if not term.is_tagdict_cached:
                if tag := self.tagdict.get(term.text):
                    tag_term = self.intern_tag(tag)
                    term.tagdict_term = <PyObject*>tag_term
                term.is_tagdict_cached = True
            if i % TAGGER_BATCH_SIZE == 0:
                PyErr_CheckSignals()
        return word_terms

    cdef list build_context(self, nltk_tagger, words, tuple word_terms, bint overrides_normalize):
        """Return NLTK's `context` as terms. The caller fills in the two elements for `START`."""
        cdef Py_ssize_t n_words = len(word_terms)
        cdef list context_terms = [None] * (n_words + 4)
        cdef Py_ssize_t i
        cdef _TaggerTerm term
        for i, term in enumerate(word_terms):
            if term.normalized_term == NULL or overrides_normalize:
                context_terms[i + 2] = self.intern_text(nltk_tagger.normalize(words[i]))
                if not overrides_normalize:
                    term.normalized_term = <PyObject*>context_terms[i + 2]
            else:
                context_terms[i + 2] = <object>term.normalized_term
        end_words = nltk_tagger.END
        if len(end_words) < 2:
            raise NotImplementedError(f"END must have at least 2 elements, got {end_words!r}.")
        context_terms[n_words + 2] = self.intern_text(end_words[0])
        context_terms[n_words + 3] = self.intern_text(end_words[1])
        return context_terms

    cdef inline _TaggerTerm intern_tag(self, tag):
        """Return the term of `tag`, and store the object that tagging returns for it."""
        cdef _TaggerTerm term = self.intern_text(tag)
        if term.tag_object == NULL:
            self.referenced_objects.append(tag)
            term.tag_object = <PyObject*>tag
        return term

    cdef inline _TaggerTerm intern_text(self, text):
        """Return the unique term for `text`, creating it on first use."""
        if type(text) is not str:
            text = self.convert_to_str(text)
        term = self.text_to_term.get(text)
        return self.create_term(text) if term is None else <_TaggerTerm>term

    cdef _TaggerTerm create_term(self, str text):
        cdef _TaggerTerm term = _TaggerTerm.__new__(_TaggerTerm)
        term.text = text
        self.cache_size += 1 + len(text) // TAGGER_CHARS_PER_CACHE_ENTRY
        return self.text_to_term.setdefault(text, term)

    cdef str convert_to_str(self, text):
        """Convert an instance of a `str` subclass that overrides no method that NLTK calls."""
        text_type = type(text)
        if text_type is not self.validated_str_type and text_type is not np.str_:
            for name in TAGGER_STR_METHODS:
                if getattr(text_type, name, None) is not getattr(str, name, None):
                    raise NotImplementedError(
                        f"A word or tag must inherit str.{name}, but {text_type} does not."
                    )
            self.validated_str_type = text_type
        return PyUnicode_FromObject(text)

    cdef int gather_word_features(
        self,
        tuple word_terms,
        list context_terms,
        Py_ssize_t start,
        bint use_tagdict,
        TagFeature* batch_features[][<int>N_TAG_TEMPLATES],  # OUT
    ) except -1:
        """Look up and prefetch the tag-independent features of the batch at index `start`."""
        cdef TagFeature** scored_tokens[TAGGER_BATCH_SIZE]  # the tokens that are not in `tagdict`
        cdef Py_ssize_t n_scored = 0
        cdef TagFeature** features
        cdef Py_ssize_t i, j
        for i in range(start, min(start + TAGGER_BATCH_SIZE, len(word_terms))):
            if use_tagdict and (<_TaggerTerm>word_terms[i]).tagdict_term != NULL:
                continue
            features = batch_features[i - start]
            scored_tokens[n_scored] = features
            n_scored += 1
            # `gather_tag_features` replaces these once the previous tags are known.
            features[<int>TEMPLATE_PREV_TAG] = &EMPTY_TAG_FEATURE
            features[<int>TEMPLATE_PREV2_TAG] = &EMPTY_TAG_FEATURE
            features[<int>TEMPLATE_TAG_BIGRAM] = &EMPTY_TAG_FEATURE
            features[<int>TEMPLATE_PREV_TAG_AND_WORD] = &EMPTY_TAG_FEATURE
            self.gather_feature(<_TaggerTerm>context_terms[0], TEMPLATE_BIAS, features)
            self.gather_feature(<_TaggerTerm>word_terms[i], TEMPLATE_SUFFIX, features)
            self.gather_feature(<_TaggerTerm>word_terms[i], TEMPLATE_FIRST_CHAR, features)
            self.gather_feature(<_TaggerTerm>context_terms[i], TEMPLATE_PREV2_WORD, features)
            self.gather_feature(<_TaggerTerm>context_terms[i + 1], TEMPLATE_PREV_WORD, features)
            self.gather_feature(<_TaggerTerm>context_terms[i + 1], TEMPLATE_PREV_SUFFIX, features)
            self.gather_feature(<_TaggerTerm>context_terms[i + 2], TEMPLATE_WORD, features)
            self.gather_feature(<_TaggerTerm>context_terms[i + 3], TEMPLATE_NEXT_WORD, features)
            self.gather_feature(<_TaggerTerm>context_terms[i + 3], TEMPLATE_NEXT_SUFFIX, features)
            self.gather_feature(<_TaggerTerm>context_terms[i + 4], TEMPLATE_NEXT2_WORD, features)
            prefetch_l1((<_TaggerTerm>context_terms[i + 2]).word_trie)
        for i in range(n_scored):
            for j in range(1, <int>N_TAG_TEMPLATES):  # Every token uses TEMPLATE_BIAS.
                prefetch_tag_feature(scored_tokens[i][j], self.n_classes)
        return 0

    cdef inline int gather_tag_features(
        self,
        _TaggerTerm word,
        _TaggerTerm prev_tag,
        _TaggerTerm prev2_tag,
        TagFeature** features,  # OUT
    ) except -1:
        """Look up the features of one token that depend on the previous tags."""
        self.gather_feature(prev_tag, TEMPLATE_PREV_TAG, features)
        self.gather_feature(prev2_tag, TEMPLATE_PREV2_TAG, features)
        self.gather_pair_feature(
            &prev2_tag.bigram_trie, prev_tag, prev2_tag, TEMPLATE_TAG_BIGRAM, features
        )
        self.gather_pair_feature(
            &word.word_trie, prev_tag, word, TEMPLATE_PREV_TAG_AND_WORD, features
        )
        return 0

    cdef inline int gather_feature(
        self, _TaggerTerm term, int template, TagFeature** features
    ) except -1:
        """Set `features[template]` to the feature of `term`."""
        if term.features[template] == NULL:
            term.features[template] = self.resolve_template(term.text, template)
        features[template] = term.features[template]
        prefetch_l1(features[template])
        return 0

    cdef TagFeature* resolve_template(self, text, int template) except NULL:
        """Return the feature of `text` under `template`. Words with equal affixes share it."""
        cdef _TaggerTerm affix
        if template == TEMPLATE_BIAS:
            return self.intern_feature(TAG_TEMPLATE_PREFIXES[TEMPLATE_BIAS])
        if template == TEMPLATE_FIRST_CHAR and len(text) > 1:
            affix = self.intern_text(text[:1])
        elif (
            template in (TEMPLATE_SUFFIX, TEMPLATE_PREV_SUFFIX, TEMPLATE_NEXT_SUFFIX)
            and len(text) > 3
        ):
            affix = self.intern_text(text[len(text) - 3:])
        else:
            return self.resolve_key(TAG_TEMPLATE_PREFIXES[template] + text)
        if affix.features[template] == NULL:
            affix.features[template] = self.resolve_template(affix.text, template)
        return affix.features[template]

    cdef inline int gather_pair_feature(
        self,
        TagTrieNode** link,
        _TaggerTerm prev_tag,
        _TaggerTerm term,
        int template,
        TagFeature** features,  # OUT
    ) except -1:
        """Set `features[template]` to the feature of `prev_tag` in the trie `link` of `term`."""
        cdef uintptr_t path_bits = <uintptr_t><PyObject*>prev_tag // sizeof(_TaggerTerm)
        cdef TagTrieNode* node = link[0]
        while node != NULL and node.prev_tag != <PyObject*>prev_tag:
            link = &node.children[path_bits % 4]
            node = link[0]
            path_bits //= 4
        if node == NULL:
            feature = self.resolve_key(
                TAG_TEMPLATE_PREFIXES[template] + prev_tag.text + " " + term.text
            )
            node = <TagTrieNode*>allocate_aligned(&self.arena, sizeof(TagTrieNode))
            memset(node, 0, sizeof(TagTrieNode))
            node.prev_tag = <PyObject*>prev_tag
            node.feature = feature
            link[0] = node
            self.cache_size += 1
        features[template] = node.feature
        return 0

    cdef inline TagFeature* resolve_key(self, key) except NULL:
        # Different pairs of strings that contain spaces can produce the same key. In training,
        # their updates must apply to a single copy.
        return self.intern_feature(key) if self.is_training else self.create_feature(key)

    cdef dict compute_scores(
        self,
        TagFeature** features,
        const double* feature_values,
        Py_ssize_t n_features,
        nltk_tagger,
    ):
        """Return {tag: score}, in the order in which NLTK's softmax sums the scores."""
        cdef dict scores = {}
        cdef double value
        cdef Py_ssize_t j, k
        for j in range(n_features):
            value = 1.0 if feature_values == NULL else feature_values[j]
            if value == 0:
                continue
            for k in range(features[j].nnz):
                tag = self.tags[features[j].tag_indices[k]]
                scores[tag] = <double>scores.get(tag, 0.0) + value * features[j].weights[k]
        for tag in nltk_tagger.model.classes:
            scores.setdefault(tag, 0.0)
        return scores


def make_tagger(model, tagdict, is_training, /):
    return _CompiledTagger(model, tagdict, is_training)
