name: doubleml_plr
description: The partially linear model of Chernozhukov and others (2018), as DoubleML's make_plr_CCDDHNR2018 draws it.
n: 500

params:
  dim_x: {default: 20, min: 3, doc: The number of covariates}
  alpha: {default: 0.5, doc: The effect of one more unit of d}

covariates:
  X[1..dim_x]: MVNormal(0, ar1(0.7, dim_x))

assignment:
  d: X[1] + 0.25*sigmoid(X[3]) + Normal(0, 1)

outcomes:
  y: alpha*d + sigmoid(X[1]) + 0.25*X[3] + Normal(0, 1)

truth:
  ate: E[y(d=d + 1) - y]
  dose_response(a): E[y(d=a)]
  naive: (E[d*y] - E[d]*E[y])/Var[d]   # the slope of y on d alone

expect:
  ate: 0.5
  naive: 0.669131773028
