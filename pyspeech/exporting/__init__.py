"""Exporting trained models to ONNX, for pyspeech without torch or for sherpa-onnx."""
