from cli.conftest import radar_sim  # noqa: F401
