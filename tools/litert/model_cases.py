"""Recurrent cells, detection, spectra and control flow."""

from __future__ import annotations

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as tfl
from case import Case, makes
from files import BOOL, FLOAT, INT32, Graph, Kind
from flatbuffers import flexbuffers

COMPLEX = Kind("complex64")
TANH = tfl.ActivationFunctionType.TANH


def weight_kind(c: Case) -> Kind:
    """With int8 weights LiteRT rounds the data too, and Circlet does not. Old files call such weights uint8."""
    if c.size(1, 3) > 1:
        return FLOAT
    c.share = 0.1
    return Kind("int8", 1 / 250)


def emit_with_state(c: Case, operands: list[int], results: list[Kind], options: Any, **fields: Any) -> None:
    """The variables are outputs too, so that one call shows what it leaves in them."""
    c.emit(operands, results, options, **fields)
    c.table.outputs += [slot for slot in operands if slot >= 0 and c.table.tensors[slot].isVariable]


def sequence(c: Case, kind: Kind, batch: int, steps: int, features: int, time_major: bool) -> int:
    leading = [batch] if "SEQUENCE" not in c.op else [steps, batch] if time_major else [batch, steps]
    return c.data(kind, [*leading, features], -1.5, 1.5)


def lstm_weights(c: Case, kinds: dict[str, Kind], sizes: tuple[int, int, int], is_coupled: bool) -> list[int]:
    """The seventeen operands from the input's weights to the projection's bias."""
    features, cells, outputs = sizes

    def gates(kind: str, shape: list[int], count: int = 4) -> list[int]:
        return [-1 if gate == 0 and is_coupled else c.fixed(kinds[kind], shape, 0.5) for gate in range(count)]

    projection = [
        c.fixed(kinds["weights"], [outputs, cells], 0.5),
        c.pick(-1, c.fixed(kinds["projection_bias"], [outputs], 0.2)),
    ]
    return [
        *gates("weights", [cells, features]),
        *gates("weights", [cells, outputs]),
        *(gates("peepholes", [cells], 3) if c.flag() else [-1] * 3),
        *gates("bias", [cells]),
        *(projection if outputs != cells else [-1, -1]),
    ]


@makes("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(c: Case) -> None:
    batch, features, cells, is_coupled, has_norms, time_major = (
        c.size(1, 2),
        c.size(),
        c.pick(4, 8),
        c.flag(),
        c.flag(),
        c.flag(),
    )
    outputs, data, state, cell, inner = c.pick(cells, 3), FLOAT, FLOAT, FLOAT, []
    weights = weight_kind(c)
    kinds = {"weights": weights, "peepholes": weights, "bias": FLOAT, "projection_bias": FLOAT, "norms": FLOAT}
    if c.size(1, 3) == 1:
        c.steps = 2
        data, state, cell = (
            Kind("int8", 1 / 64, c.size(-9, 9)),
            Kind("int8", 1 / 100, c.size(-9, 9)),
            Kind("int16", 2**-11),
        )
        kinds = {
            "weights": Kind("int8", 1 / 250),
            "peepholes": Kind("int16", 2**-15),
            "norms": Kind("int16", 2**-14),
            "bias": Kind("int32", 2**-24 if has_norms else 1 / 64 / 250),
            "projection_bias": Kind("int32", 1 / 100 / 250),
        }
        inner = [c.tensor(Kind("int16", 2**-12), [0]) for _ in range(4)] + [c.tensor(state, [0])]
    operands = [sequence(c, data, batch, c.size(), features, time_major)]
    operands += lstm_weights(c, kinds, (features, cells, outputs), is_coupled)
    operands += [c.tensor(state, [batch, outputs], isVariable=True), c.tensor(cell, [batch, cells], isVariable=True)]
    operands += [
        c.fixed(kinds["norms"], [cells]) if has_norms and (gate or not is_coupled) else -1 for gate in range(4)
    ]
    clips = [c.pick(0, 0.4), c.pick(0, 0.3)]
    options = (
        tfl.LSTMOptionsT(TANH, *clips)
        if c.op == "LSTM"
        else tfl.UnidirectionalSequenceLSTMOptionsT(TANH, *clips, time_major)
    )
    c.emit(operands, state, options, intermediates=inner)
    c.table.outputs += operands[18 : 19 if inner else 20]  # a step of the result is many of the cell's


@makes("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(c: Case) -> None:
    batch, steps, features, cells, is_coupled, time_major = (
        c.size(1, 2),
        c.size(),
        c.size(),
        c.size(2, 5),
        c.flag(),
        c.flag(),
    )
    weights, second = weight_kind(c), c.pick("none", "stacked", "beside")
    kinds = {"weights": weights, "peepholes": weights, "bias": FLOAT, "projection_bias": FLOAT}
    operands = [sequence(c, FLOAT, batch, steps, features, time_major)]
    for _ in range(2):
        operands += lstm_weights(c, kinds, (features, cells, cells), is_coupled)
    operands += [c.tensor(FLOAT, [batch, cells], isVariable=True) for _ in range(4)]
    operands += [-1 if second == "none" else sequence(c, FLOAT, batch, steps, features, time_major)]
    operands += [
        c.fixed(weights, [cells, features], 0.5) if second == "stacked" and (gate % 4 or not is_coupled) else -1
        for gate in range(8)
    ]
    options = tfl.BidirectionalSequenceLSTMOptionsT(TANH, c.pick(0, 0.4), 0, c.flag(), time_major)
    c.is_unsound_in_litert = options.mergeOutputs and not time_major and batch > 1
    emit_with_state(c, operands, [FLOAT] * (1 if options.mergeOutputs else 2), options)


@makes("RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN")
def rnn(c: Case) -> None:
    batch, steps, features, units, time_major = c.size(1, 2), c.size(), c.size(), c.size(), c.flag()
    weights, activation = weight_kind(c), c.pick(TANH, TANH, 1, 0)

    def direction() -> list[int]:
        matrices = [c.fixed(weights, [units, size], 0.5) for size in (features, units)]
        return [*matrices, c.fixed(FLOAT, [units]), c.tensor(FLOAT, [batch, units], isVariable=True)]

    operands = [sequence(c, FLOAT, batch, steps, features, time_major), *direction()]
    if c.op != "BIDIRECTIONAL_SEQUENCE_RNN":
        options = tfl.RNNOptionsT(activation) if c.op == "RNN" else tfl.SequenceRNNOptionsT(time_major, activation)
        emit_with_state(c, operands, [FLOAT], options)
        return
    second, merges = c.pick("none", "stacked", "beside"), c.flag()
    c.is_unsound_in_litert = weights != FLOAT if time_major else second == "beside"
    operands += [*direction(), -1 if second == "none" else sequence(c, FLOAT, batch, steps, features, time_major)]
    operands += [c.fixed(weights, [units, features], 0.5) if second == "stacked" else -1 for _ in range(2)]
    emit_with_state(
        c,
        operands,
        [FLOAT] * (1 if merges else 2),
        tfl.BidirectionalSequenceRNNOptionsT(time_major, activation, merges),
    )


@makes("SVDF")
def svdf(c: Case) -> None:
    (batch, features, units, memory), rank = c.shape(4, 4), c.size(1, 2)
    weights = weight_kind(c)
    kinds, activation = [FLOAT, weights, weights, FLOAT, FLOAT, FLOAT], c.pick(0, 1)
    if c.flag():
        c.steps, activation = 1, 1
        kinds = [Kind("int8", 0.03, 5), Kind("int8", 1 / 250), Kind("int16", 2**-12), Kind("int32", 2**-22)]
        kinds += [Kind("int16", 2**-10), Kind("int8", 0.02, -3)]
    operands = [c.data(kinds[0], [batch, features]), c.fixed(kinds[1], [units * rank, features], 0.5)]
    operands += [c.fixed(kinds[2], [units * rank, memory], 0.5), c.fixed(kinds[3], [units])]
    operands += [c.tensor(kinds[4], [batch, units * rank * memory], isVariable=True)]
    emit_with_state(c, operands, kinds[5:], tfl.SVDFOptionsT(rank, activation))


@makes("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def suppression(c: Case) -> None:
    count, is_soft = c.size(1, 20), c.op.endswith("5")
    limits = [c.random.uniform(0.1, 0.9), c.random.uniform(0, 0.5)] + [c.pick(0, 0.5)] * is_soft
    operands = [c.data(FLOAT, [count, 4]), c.data(FLOAT, [count], 0, 1), c.ints(c.size(1, 8))]
    c.emit(operands + [c.constant(np.array(limit, np.float32)) for limit in limits], [INT32, *[FLOAT] * is_soft, INT32])


@makes("TFLite_Detection_PostProcess")
def post_process(c: Case) -> None:
    """There are enough boxes to fill the results, whose rest LiteRT does not clear."""
    count, classes, is_by_class = 40, c.size(), c.flag()
    options = {
        "max_detections": c.size(),
        "max_classes_per_detection": 1 if is_by_class else c.size(1, classes),
        "detections_per_class": 4,
        "use_regular_nms": is_by_class,
        "nms_score_threshold": 0.1,
        "nms_iou_threshold": c.random.uniform(0.2, 0.6),
        "num_classes": classes,
        **dict(zip(("y_scale", "x_scale", "h_scale", "w_scale"), map(float, c.random.uniform(5, 10, 4)), strict=True)),
    }
    anchors = np.hstack([c.values(FLOAT, [count, 2], 0, 1), c.values(FLOAT, [count, 2], 0.2, 0.5)])
    kind = c.kind("f32 f32 qu8")
    stored = anchors if kind == FLOAT else np.uint8(anchors * 250)
    operands = [c.data(kind, [1, count, 4]), c.data(FLOAT, [1, count, classes + c.flag()], 0, 1)]
    operands += [c.constant(stored, FLOAT if kind == FLOAT else Kind("uint8", 1 / 250))]
    c.emit(operands, [FLOAT] * 4, flexbuffers.Dumps(options))


@makes("RFFT2D COMPLEX_ABS REAL IMAG complex.RESHAPE complex.SQUEEZE complex.EXPAND_DIMS complex.TRANSPOSE")
@makes("complex.BROADCAST_TO complex.SHAPE complex.CAST complex.MUL")
def spectrum(c: Case) -> None:
    """Each case starts from a transform and ends in reals."""
    lengths, last = [c.pick(1, 2, 4), c.pick(2, 8, 16)], c.tensor(COMPLEX)
    c.add("RFFT2D", [c.data(FLOAT, [1, c.size(), c.size(1, 20)]), c.ints(lengths)], [last])
    op = c.op.removeprefix("complex.")
    seconds = {
        "RESHAPE": [-1],
        "EXPAND_DIMS": -1,
        "TRANSPOSE": [2, 0, 1],
        "BROADCAST_TO": [2, lengths[0], lengths[1] // 2 + 1],
    }
    if op == "SHAPE":
        c.add(op, [last], [c.output(INT32)], tfl.ShapeOptionsT(tfl.TensorType.INT32))
        return
    if op in (*seconds, "SQUEEZE", "MUL"):
        operands = [last, c.ints(seconds[op])] if op in seconds else [last] * (2 if op == "MUL" else 1)
        options = {"SQUEEZE": tfl.SqueezeOptionsT([0]), "MUL": tfl.MulOptionsT()}.get(op)
        c.add(op, operands, [last := c.tensor(COMPLEX)], options)
    for final in [op] if op in ("COMPLEX_ABS", "REAL", "IMAG", "CAST") else ["REAL", "IMAG"]:
        c.add(final, [last], [c.output()])


@makes("AudioSpectrogram")
def spectrogram(c: Case) -> None:
    options = {"window_size": c.size(2, 20), "stride": c.size(1, 9), "magnitude_squared": c.flag()}
    c.emit([c.data(FLOAT, [c.size(20, 50), c.size(1, 2)])], FLOAT, flexbuffers.Dumps(options))


@makes("Mfcc")
def mfcc(c: Case) -> None:
    options = {
        "upper_frequency_limit": c.size(3000, 7000),
        "lower_frequency_limit": c.size(20, 200),
        "filterbank_channel_count": c.size(8, 20),
        "dct_coefficient_count": c.size(1, 8),
    }
    c.emit(
        [c.data(FLOAT, [c.size(1, 2), c.size(), c.pick(65, 129)], 0.1), c.ints([16000])],
        FLOAT,
        flexbuffers.Dumps(options),
    )


@makes("IF WHILE")
def control(c: Case) -> None:
    shape, first, second = c.shape(), Graph(), Graph()
    c.others += [first, second]
    if c.op == "IF":
        for branch, op in ((first, "TANH"), (second, "NEG")):
            branch.add(op, [branch.input(c.values(FLOAT, shape))], [branch.output(FLOAT, shape)])
        c.add("IF", [c.data(BOOL, [1]), c.data(FLOAT, shape)], [c.output(FLOAT, shape)], tfl.IfOptionsT(1, 2))
        return
    (count, _), (step, x) = (
        [graph.input(np.array(0, np.int32)), graph.input(c.values(FLOAT, shape))] for graph in c.others
    )
    first.add("LESS", [count, first.constant(np.array(3, np.int32))], [first.output(BOOL, [])])
    second.add("ADD", [step, second.constant(np.array(1, np.int32))], [second.output(INT32, [])], tfl.AddOptionsT())
    second.add("CONCATENATION", [x, x], [second.output()], tfl.ConcatenationOptionsT(c.size(0, len(shape) - 1)))
    c.emit([c.indices([], 4), c.data(FLOAT, shape)], [INT32, FLOAT], tfl.WhileOptionsT(1, 2))
