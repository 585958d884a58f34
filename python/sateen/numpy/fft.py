"""`numpy.fft`, all of which is `sateen.fft`."""

from ..fft import *
