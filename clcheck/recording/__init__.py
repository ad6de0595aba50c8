"""What a run built and launched: its file, and the programs that it stands for today."""
