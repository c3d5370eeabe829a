"""etbridge's operators as PyTorch sees them: schemas, fakes and packed layouts."""
