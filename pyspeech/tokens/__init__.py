"""The output units of end-to-end recognisers: characters, words, subwords or phones."""
