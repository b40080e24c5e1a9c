"""A feature of words, with its rows in memory."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.engine.encoder import inverse
from dbmine.engine.work import Blocks
from dbmine.kernels.jit import Int64s
from dbmine.models.ordering import text_hashes
from dbmine.models.scoring import Words


def read_words(blocks: Blocks) -> tuple[tuple[str, ...], Words, Blocks]:
    """The distinct words in order, each row's codes, and for each block a hash of each row's words."""
    flat = pa.chunked_array([block.flatten().cast(pa.large_string()) for block in blocks])
    lengths = np.concatenate([np.asarray(block.value_lengths().fill_null(0)) for block in blocks])
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    if flat.null_count:
        offsets, flat = np.append(0, np.cumsum(np.asarray(flat.is_valid())))[offsets], flat.drop_null()
    encoded = flat.combine_chunks().dictionary_encode()
    order = np.asarray(pc.sort_indices(encoded.dictionary))
    texts, codes = encoded.dictionary.take(order), inverse(order)[np.asarray(encoded.indices)]
    hashes = np.diff(np.append(0, np.cumsum(text_hashes(texts)[codes]))[offsets])
    ends = np.cumsum([len(block) for block in blocks])
    return tuple(texts.to_pylist()), Words(offsets, codes), np.split(hashes, ends[:-1])


def words_of(words: Words, rows: Int64s) -> Words:
    starts = words.offsets[rows]
    lengths = words.offsets[rows + 1] - starts
    offsets = np.append(0, np.cumsum(lengths))
    return Words(offsets, words.codes[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])])
