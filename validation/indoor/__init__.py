"""Transfer to a second kind of measured data: the indoor radar images of RadarHD."""
