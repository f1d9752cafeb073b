"""Other people's whole HTK pipelines, run unchanged under HTK and under htkadapt."""
