from htkadapt.main import run

run()
