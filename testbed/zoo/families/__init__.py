"""The incidents, a module to a family. Their answers are in answers.go."""
