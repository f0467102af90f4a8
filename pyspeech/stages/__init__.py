"""The numbered stages of a recipe. Stages talk through files."""
