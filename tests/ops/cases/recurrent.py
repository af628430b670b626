from edgerun.ops.base import Activation
from edgerun.ops.recurrent import Lstm, UnidirectionalSequenceLstm
from tests.ops.cases import case
from tests.support.lstm import lstm

FORMS = {"float32": ("float32", "float32"), "hybrid": ("float32", "int8"), "int8": ("int8", "int8")}


def why_declined(form):
    return None if form == "float32" else "a quantised LSTM feeds its rounding back"


def flag(b):
    return b.choice(False, True)


def random_lstm(b, form, kind, steps, **attributes):
    dtype, weights = FORMS[form]
    # Without an activation, LiteRT reads stale scratch memory.
    other = b.choice(Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1, Activation.SIGN_BIT)
    activation = Activation.TANH if dtype == "int8" else b.choice(Activation.TANH, Activation.TANH, other)
    op = kind(activation, b.choice(0.0, 0.4, 10.0), b.choice(0.0, 0.3), flag(b), **attributes)
    cells, peephole = b.choice(4, 7, 8, 16, 17), flag(b)
    # LiteRT overruns a buffer if there are more outputs than cells, and its integer peepholes go astray if fewer.
    projection = b.choice(None, cells if peephole and dtype == "int8" else b.integer(1, cells))
    x = b.input((*steps, b.channels()), dtype)
    return lstm(b, op, x, cells, weights, coupled=flag(b), peephole=peephole, norm=flag(b), projection=projection)


@case(over=FORMS, declined=why_declined)
def lstm_step(b, form):
    return random_lstm(b, form, Lstm, [b.integer(1, 3)])


@case(over=FORMS, declined=why_declined)
def lstm_sequence(b, form):
    return random_lstm(b, form, UnidirectionalSequenceLstm, [b.integer(1, 4), b.integer(1, 4)], time_major=flag(b))
