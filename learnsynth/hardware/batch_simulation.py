"""The compiled simulator: a netlist on rows of fields as they lie in memory, block by block.

A block is cut into 64 runs of rows, and transposed as 64 lines of bits. Word j of a net then has
row j of every run, so that no single field is ever moved.
"""

import numpy as np

from learnsynth._utils.bits import TILE_SIZE, TILE_WORDS, transpose_tile
from learnsynth._utils.jit import kernel, on_stack, prefetch, routine
from learnsynth._utils.threads import in_parts
from learnsynth.data.encoding import Encoding
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.simulation import Program, run

_TILE_BYTES = 8 * TILE_WORDS


class CompiledSimulator:
    def __init__(self, netlist: Netlist, encoding: Encoding) -> None:
        self._program, self._dtype = Program.of(netlist), encoding.dtype
        owners, places = (each[netlist.used_inputs] for each in encoding.bit_sources)
        bits = 8 * encoding.dtype.itemsize * owners + places
        inputs = np.argsort(bits)
        inversions = -encoding.sign_bits[netlist.used_inputs].astype(np.int64)
        self._sources = np.column_stack([bits[inputs], 1 + inputs, inversions[inputs]])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The outputs as 0/1 bytes (outputs, rows), for unsigned integers (rows, fields)."""
        octets = np.ascontiguousarray(values, self._dtype).view(np.uint8)
        # Always read-only, so that Numba compiles one version.
        octets.flags.writeable = False
        outputs = np.empty((len(self._program.results), len(values)), np.uint8)

        def simulate_part(rows: slice) -> None:
            nets = self._program.scratch(-(-(rows.stop - rows.start) // 64))
            _simulate_blocks(self._program, self._sources, octets[rows], nets, outputs, rows.start)

        in_parts(simulate_part, len(values), octets.shape[1] + len(self._program.tables) // 16)
        return outputs


@kernel
def _simulate_blocks(
    program: Program,
    sources: np.ndarray,
    octets: np.ndarray,
    nets: np.ndarray,
    outputs: np.ndarray,
    first: int,
) -> None:
    """Fill `outputs`, from column `first` on, for the rows of `octets` (rows, bytes)."""
    words = nets.shape[1]
    for start in range(0, len(octets), 64 * words):
        block = octets[start : start + 64 * words]
        _load_inputs(block.reshape(-1), 8 * octets.shape[1], sources, nets)
        run(program, nets)
        for index, literal in enumerate(program.results):
            net, inversion = nets[literal >> 1], np.uint64(literal & 1)
            for line in range(-(-len(block) // words)):
                output = outputs[index, first + start + line * words :]
                for word in range(min(words, len(block) - line * words)):
                    output[word] = net[word] >> np.uint64(line) & np.uint64(1) ^ inversion


@routine
def _load_inputs(block: np.ndarray, row_bits: int, sources: np.ndarray, nets: np.ndarray) -> None:
    """Fill the inputs' rows of `nets` from the bytes of `block`.

    `sources` is (inputs, 3), sorted: a bit of a data row, its row of `nets`, and an XOR mask.
    """
    tile = on_stack(TILE_SIZE, np.uint64)
    tile_bytes, line_bytes = tile.view(np.uint8), nets.shape[1] * row_bits // 8
    start = -_TILE_BYTES
    for word in range(nets.shape[1]):
        for index in range(len(sources)):
            bit = word * row_bits + sources[index, 0]
            if bit >> 3 >= start + _TILE_BYTES:
                start = bit >> 3
                _load_tile(block[start:], line_bytes, tile_bytes)
                transpose_tile(tile)
            place = bit - 8 * start
            value = tile[np.uint64((place & 63) * TILE_WORDS + (place >> 6))]
            nets[np.uint64(sources[index, 1]), word] = value ^ np.uint64(sources[index, 2])


@routine
def _load_tile(block: np.ndarray, line_bytes: int, tile: np.ndarray) -> None:
    for line in range(64):
        source, target = block[line * line_bytes :], tile[line * _TILE_BYTES :]
        for at in range(min(_TILE_BYTES, len(source))):
            target[at] = source[at]
        # The processor does not follow 64 streams by itself.
        for ahead in range(_TILE_BYTES + 64, 2 * _TILE_BYTES + 64, 64):
            prefetch(source, ahead)
