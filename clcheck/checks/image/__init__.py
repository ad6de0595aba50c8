"""Rules about images and samplers."""
