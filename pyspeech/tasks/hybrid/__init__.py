"""The hybrid DNN-HMM recogniser."""
