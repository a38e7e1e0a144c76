"""Shooting and bouncing rays: the search for mirror paths and diffuse scatterers."""
