"""Lexicons, n-gram models, tied HMM states and WFST decoding graphs."""
