"""Pretrained networks that hear speech, turns and voices in audio."""
