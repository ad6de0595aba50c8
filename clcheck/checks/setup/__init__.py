"""Rules about what clcheck itself had to leave out."""
