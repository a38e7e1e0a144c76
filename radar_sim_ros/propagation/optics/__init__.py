"""Physical optics for surfaces too small or curved to be mirrors, and diffraction at edges."""
