#pragma once

// Every number that decides a verdict. Any other constant in verify/ is the budget of a search.
namespace circlet::verify {

// An element may be off by this many times its noise. A right converter rounds what it folds, and rearranges each
// operator's arithmetic, which moves a result about as far as one rerun does; the rest is room for chance.
inline constexpr double kConversionAllowance = 5;
// A float32 kernel also approximates functions, each to a few roundings.
inline constexpr double kFloat32Allowance = 8;

// An element may be this many times as far off as any rerun has moved it. Where a step flips, the two are equal.
inline constexpr double kRerunMargin = 1.5;
// Among millions of elements some lie six deviations out, which is ten times the geometric mean of the deviations.
// Reruns have their own gain on top of this.
inline constexpr double kPooledMargin = 3;

// Reruns move each rounded weight by this many steps. Rounding to nearest leaves 0.29 on average, and a quantizer
// that minimises the error of the results about twice that.
inline constexpr double kWeightSteps = 1;
// Such a quantizer also clips the largest weights, by up to this share of their size.
inline constexpr double kWeightClipping = 0.25;

// Weights are the source's, rounded, where their mean square distance in steps is about the 1/12 of rounding to nearest
// and at most this share of them lies further off than this. A fitted factor adds a little to rounding's half step.
inline constexpr double kRoundingSquare = 0.12;
inline constexpr double kMostStrayShare = 0.02;
inline constexpr double kStraySteps = 2;
// A factor on at most one channel in this many is no folded gain. Fitted to 4-bit weights, it is known to within this.
inline constexpr int kLoneFactorShare = 16;
inline constexpr double kFactorSlack = 0.1;

// A difference has vanished where an enlarged copy of it leaves less than this share of the result's size.
inline constexpr double kVanishingShare = 0.01;
// Behind rounded weights it carries their noise, and has vanished where less than this share of itself is left.
inline constexpr double kVanishingBehindRounding = 0.15;

// An unbounded value is injected up to this many times its typical size: five deviations of inputs scaled by 1000.
inline constexpr double kRealReach = 5000;
// An unbounded integer is injected up to here, which holds a timestamp in milliseconds.
inline constexpr double kIntegerReach = 0x1p42;
// A counter in a model's state is followed through this many calls.
inline constexpr double kCounterReach = 0x1p23;

// Magnitudes from here on stand for "masked", and say nothing about the size of their neighbours.
inline constexpr double kSentinel = 1e8;

// A candidate loses precision where, in the declared types, it is this many times further off than rounding moves
// the source, and off by this share of the result's size.
inline constexpr double kLostPrecision = 30;
inline constexpr double kNoticeableShare = 1e-4;

// A runtime's kernel may be as far off as one of ours with this many roundings: 8e-6 of a result. That has room for
// any polynomial that is meant for float32, and is a tenth of what parts the two forms of GELU.
inline constexpr double kRuntimeRoundings = 16;
// A kernel for small weights may round its float data to 8 bits. Reruns move the data by this many of those steps.
inline constexpr double kHybridSteps = 1.5;
// Rounding to float16 leaves some 70 dB. A layer that keeps less than this has underflowed or cancelled.
inline constexpr double kLeastHalfDecibels = 30;

}  // namespace circlet::verify
