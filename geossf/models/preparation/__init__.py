"""From choices and a formula to a design matrix: sampling, screening and coding."""
