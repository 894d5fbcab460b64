"""What teachers of classes and of numbers share: scaled fields and synthetic rows."""
