"""`analyze`: every part of the toolbox on one series, as figures and in words."""
