"""The progress bar of the tutorial classes, the estimators and the tagger."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

# Parameters: the number of finished epochs, and the last epoch's mistakes or accuracy.
ProgressCallback = Callable[[int, float], None]


@contextmanager
def open_epoch_bar(
    n_epochs: int, enabled: bool, postfix_format: str = "mistakes={}"
) -> Iterator[ProgressCallback]:
    """Open a tqdm bar if `enabled`, and yield the callback that updates it."""
    if not enabled:
        yield lambda epoch, metric: None
        return
    from tqdm.auto import tqdm  # Deferred, because the import is slow.

    with tqdm(total=n_epochs, desc="epoch", unit="epoch") as bar:

        def update_progress(epoch: int, metric: float) -> None:
            bar.set_postfix_str(postfix_format.format(metric), refresh=False)
            bar.update(epoch - bar.n)

        yield update_progress
        bar.total = bar.n  # A notebook shows an incomplete bar as an error.


@contextmanager
def open_cumulative_bar(n_epochs: int, enabled: bool) -> Iterator[ProgressCallback]:
    """Open one bar for several training runs, which may be concurrent.

    The callback takes the number of epochs since the run's previous call.
    """
    with open_epoch_bar(n_epochs, enabled) as update_progress:
        total_epochs, lock = 0, Lock()

        def add_epochs(n_new_epochs: int, mistakes: float) -> None:
            nonlocal total_epochs
            with lock:
                total_epochs += n_new_epochs
                update_progress(total_epochs, mistakes)

        yield add_epochs


def get_epochs_per_redraw(epoch_work: int) -> int:
    """Return the epochs between two redraws, given the multiplications per epoch."""
    return max(1, 2**21 // max(epoch_work, 128))
