"""Screen 20,000 simulated genes for any dependence on 12 exposures."""

import numpy as np
import pandas as pd

from csdr import SIR, fit_many

N_PEOPLE, N_GENES, N_AFFECTED = 500, 20_000, 400


def simulate() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The first genes respond to two exposures each, through a link that saturates."""
    rng = np.random.default_rng(0)
    exposures = rng.standard_normal((N_PEOPLE, 12))
    logs = rng.standard_normal((N_PEOPLE, N_GENES))
    pairs = rng.integers(12, size=(N_AFFECTED, 2))
    logs[:, :N_AFFECTED] += rng.uniform(0.3, 1, N_AFFECTED) * np.tanh(
        exposures[:, pairs].sum(axis=2)
    )
    return pd.DataFrame(exposures).add_prefix("exposure "), pd.DataFrame(np.exp(logs)).add_prefix(
        "gene "
    )


def main() -> None:
    exposures, expression = simulate()
    fits = fit_many(SIR(), exposures, expression, verbose=True)
    print(fits, end="\n\n")

    selected = np.flatnonzero(fits.false_discovery_rate < 0.05)
    false = np.count_nonzero(selected >= N_AFFECTED)
    print(f"At a false-discovery rate of 5%: {len(selected)} genes, of which {false} are false.\n")
    print(fits[int(fits.p_value.argmin())].summary().to_frame().round(2))


if __name__ == "__main__":
    main()
