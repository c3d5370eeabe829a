"""From a language model of Hugging Face's to a program for ExecuTorch's LLM runner."""
