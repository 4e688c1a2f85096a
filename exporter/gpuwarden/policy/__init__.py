"""The policy file, and the verdicts. Each verdict is written once, and changes nothing."""
