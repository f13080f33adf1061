"""The paper's experiment, as the stages run it on the files that DVC keeps between them."""
