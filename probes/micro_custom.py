"""Cases of the custom operators that come with TFLite Micro. They load, and expect nothing."""

import numpy as np
from flatbuffers import flexbuffers

from probes import tensors
from probes.case import Case, Node

_SCHEMA_TYPES = {"f32": 0, "i32": 2, "i16": 7}


def _zeros(token, *shape, **flags):
    return tensors.plain(token, np.zeros(shape), **flags)


def _case(name, inputs, outputs, **options):
    content = bytes(flexbuffers.Dumps(options))
    return name, Case(Node("CUSTOM", inputs, outputs, {"name": name, "content": content}), [])


def _framing(n):
    yield _case("SignalDelay", [_zeros("i16", 3, n)], [_zeros("i16", 3, n)], delay_length=n + 5)
    yield _case(
        "SignalFramer",
        [_zeros("i16", 3, n)],
        [_zeros("i16", 3, 2, n + 3), _zeros("bool")],
        frame_size=n + 3,
        frame_step=n // 2,
        prefill=False,
    )
    yield _case(
        "SignalStacker",
        [_zeros("i16", n)],
        [_zeros("i16", 4 * n), _zeros("bool")],
        num_channels=n,
        stacker_left_context=1,
        stacker_right_context=2,
        stacker_step=1,
    )
    window = _zeros("i16", n, constant=True)
    yield _case("SignalWindow", [_zeros("i16", n), window], [_zeros("i16", n)], shift=12)
    for token in ("i16", "f32"):
        frames, joined = _zeros(token, 3, 2, n), _zeros(token, 3, n)
        yield _case(
            "SignalOverlapAdd", [frames], [joined], T=_SCHEMA_TYPES[token], frame_step=n // 2
        )


def _spectra(n):
    for token, code in _SCHEMA_TYPES.items():
        yield _case("SignalRfft", [_zeros(token, n)], [_zeros(token, n + 2)], T=code, fft_length=n)
        yield _case("SignalIrfft", [_zeros(token, n + 2)], [_zeros(token, n)], T=code, fft_length=n)
    yield _case("SignalFftAutoScale", [_zeros("i16", n)], [_zeros("i16", n), _zeros("i32")])
    yield _case(
        "SignalEnergy", [_zeros("i16", 2 * n)], [_zeros("ui32", n)], end_index=n, start_index=0
    )


def _filter_banks(n):
    def channels(token="ui32"):
        return _zeros(token, n)

    tables = [_zeros("i16", n + 1, constant=True) for _ in range(5)]
    yield _case("SignalFilterBank", [channels(), *tables], [channels("ui64")], num_channels=n)
    yield _case("SignalFilterBankSquareRoot", [channels("ui64"), _zeros("i32")], [channels()])
    yield _case("SignalPCAN", [channels(), channels(), tables[0]], [channels()], snr_shift=6)
    yield _case(
        "SignalFilterBankLog",
        [channels()],
        [channels("i16")],
        input_correction_bits=3,
        output_scale=64,
    )
    settings = (
        "alternate_one_minus_smoothing alternate_smoothing clamping min_signal_remaining "
        "one_minus_smoothing smoothing smoothing_bits spectral_subtraction_bits"
    )
    yield _case(
        "SignalFilterBankSpectralSubtraction",
        [channels()],
        [channels(), channels()],
        num_channels=n,
        **dict.fromkeys(settings.split(), 1),
    )


def _others(n):
    step, history = _zeros("i8", 1, 1, 1, n), _zeros("i8", 1, 4, 1, n, variable=True)
    yield _case("CIRCULAR_BUFFER", [step], [history], cycles_max=1)
    yield _case(
        "TFLite_Detection_PostProcess",
        [_zeros("f32", 1, n, 4), _zeros("f32", 1, n, 8), _zeros("f32", n, 4, constant=True)],
        [_zeros("f32", 1, 5, 4), _zeros("f32", 1, 5), _zeros("f32", 1, 5), _zeros("f32", 1)],
        max_detections=5,
        max_classes_per_detection=1,
        num_classes=7,
    )
    # A header for a lookup table of two values and indices of one bit, then the table.
    table = tensors.constant("ui8", [0, 1, 0, 0, 1, 1, 2, *[0] * 11])
    pair = [_zeros("ui8", n // 8, constant=True), table]
    yield _case("TFLM_DECODE", pair * (n // 32), [_zeros("i8", n) for _ in range(n // 32)])


def cases():
    """Pairs of a name and a case, at two sizes."""
    for size in (32, 256):
        for family in (_framing, _spectra, _filter_banks, _others):
            yield from family(size)
