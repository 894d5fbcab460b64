"""WAV files of integers or floats. Each is one recording."""

import io
import re
import struct
import warnings

import numpy as np

from learnsynth._utils.errors import InputError, check_limit
from learnsynth.data.dataset import Dataset, by_sample
from learnsynth.data.recordings import as_clips

# A recorder that writes to a pipe cannot know the length, and states at least this.
_UNKNOWN_LENGTH = 0x7FFF0000


def is_wav(content: bytes) -> bool:
    return bool(re.match(rb"(RIFF|RIFX|RF64).{4}WAVE", content, re.DOTALL))


def read_wav(content: bytes, source: str) -> Dataset:
    """Integers stay as they are, but those of 8 bits, which WAV stores from 0, become signed."""
    from scipy.io import wavfile

    order = ">" if content.startswith(b"RIFX") else "<"
    # The length should leave out the first 8 bytes, and some writers count them.
    if len(content) < struct.unpack_from(f"{order}I", content, 4)[0] < _UNKNOWN_LENGTH:
        raise InputError(f"{source}: the WAV file is cut short")
    try:
        with warnings.catch_warnings(action="ignore"):
            rate, array = wavfile.read(io.BytesIO(content))
        channels, frame = struct.unpack_from(f"{order}H8xH", content, _format_at(content, order))
    except Exception as error:  # SciPy fails in many ways on a damaged header.
        cause = re.match(r"Unknown wave file format: (\w+)", str(error))
        advice = f"is coded as {cause[1]}; save it as PCM" if cause else "is damaged or cut short"
        raise InputError(f"{source}: the WAV file {advice}") from None
    if not array.size or not rate:
        raise InputError(f"{source}: the WAV file has no samples")
    array = array.astype(array.dtype.newbyteorder("="), copy=False).reshape(len(array), -1)
    check_limit(source, "samples", len(array))
    bits, full_scale = 8 * frame // channels, 1.0
    if not 4 * array.itemsize < bits <= 8 * array.itemsize:
        raise InputError(f"{source}: the WAV file is damaged, as its header has two bit depths")
    if array.dtype.kind != "f":
        # SciPy puts 24 bits at the top of 32.
        array = (array ^ 128).view(np.int8) if bits == 8 else array >> 8 * array.itemsize - bits
        full_scale = 2.0 ** (bits - 1)
    samples = Dataset(source, by_sample(source), array=array)
    return as_clips(samples, None, float(rate), full_scale)


def _format_at(content: bytes, order: str) -> int:
    """The offset of the number of channels. A chunk of text may come first, and hold "fmt "."""
    at = 12
    while content[at : at + 4] != b"fmt ":
        (size,) = struct.unpack_from(f"{order}I", content, at + 4)
        at += 8 + size + size % 2
    return at + 10
