from .availability.choices import Choices as Choices
from .availability.controls import control_steps as control_steps
from .errors import FitError as FitError
from .errors import InputError as InputError
from .landscape import layers as layers
from .landscape.extraction import extract as extract
from .landscape.landscape import Landscape as Landscape
from .models.comparison import compare as compare
from .models.comparison import fit_candidates as fit_candidates
from .models.results.fit import Fit as Fit
from .models.results.storage import load_fit as load_fit
from .models.step_selection import fit_issa as fit_issa
from .models.step_selection import fit_ssf as fit_ssf
from .tracks.cleaning import clean as clean
from .tracks.reading import read_track as read_track
from .tracks.resampling import resample as resample
from .tracks.sampling import sampling_summary as sampling_summary
from .tracks.stepping import steps as steps

__version__: str
