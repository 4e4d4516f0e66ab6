"""Turn records into text and JSON. This stage reads only the model."""
