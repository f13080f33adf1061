"""The framework of Cao, Gu, Guo and Rosenbaum. Other packages import only `interface`."""
