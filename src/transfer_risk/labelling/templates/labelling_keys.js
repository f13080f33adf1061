// Give the classes their digit keys. A class keeps its key for as long as it has a label.
"use strict";
const DIGITS = [..."1234567890"];
const NUMBER = /^\W{0,2}\d[\d.,\s]*(e[-+]?\d+)?\W?$/i;
let classes = [];
let keys = {}; // a class that has gone is still listed, and gets its key back if that is free

const fold = (name) => name.normalize("NFC").trim().toLowerCase();
const classNamed = (name) => name && classes.find((one) => fold(one) === fold(name));

// Typing 12 must not press the keys 1 and 2.
function areNumbered() {
  const hasLongNumber = classes.some((name) => NUMBER.test(name) && !DIGITS.includes(name));
  return hasLongNumber || (classes.length > DIGITS.length && classes.some((name) => /^\d/.test(name)));
}

function classOfKey(key) {
  if (!DIGITS.includes(key) || (data.undecided && classes.length)) return undefined;
  const areOwnDigits = DIGITS.every((digit) => [digit, undefined].includes(classNamed(keys[digit])));
  return areOwnDigits && areNumbered() ? undefined : classNamed(keys[key]);
}

// Return whether a class has got a key that was not `kept`.
function setClasses(names, kept) {
  classes = names;
  keys = { ...kept };
  const isFree = (key) => !classNamed(keys[key]);
  const keyless = () => classes.filter((name) => !Object.values(keys).some((one) => fold(one) === fold(name)));
  for (const name of keyless()) if (DIGITS.includes(name) && isFree(name)) keys[name] = name;
  for (const name of areNumbered() ? [] : keyless()) {
    const key = DIGITS.find(isFree);
    if (key) keys[key] = name;
  }
  return DIGITS.some((key) => keys[key] !== kept[key]);
}
