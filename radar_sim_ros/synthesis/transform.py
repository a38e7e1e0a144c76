"""The accuracy of the plain transform that a benchmark times."""

TOLERANCE = 3e-4
UPSAMPLING = 1.25
